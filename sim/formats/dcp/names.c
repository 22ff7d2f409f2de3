#include "sim/formats/dcp/dcp.h"

#define MAX_RANK (1 << 20)

/* Moves `name` past the "__R" that starts it. */
static int take_rank(const char **name)
{
    if (!starts_with(*name, "__"))
        return NO_SHARD;
    *name += strlen("__");
    int64_t rank = take_number(name);
    return rank >= 0 && rank < MAX_RANK ? (int)rank : NO_SHARD;
}

int dcp_rank(const char *path)
{
    const char *name = path_last_name(path);
    return take_rank(&name);
}

bool dcp_is_data(const char *path)
{
    /* macOS adds a "._" file beside each one that it copies. */
    return ends_with(path, ".distcp") && !starts_with(path_last_name(path), "._");
}

bool dcp_owns(const char *path)
{
    const char *name = path_last_name(path);
    if (*name != '.' && take_rank(&name) == NO_SHARD)
        return dcp_is_data(path);
    return dcp_is_data(path) || strcmp(name, ".metadata") == 0 ||
           strcmp(name, ".metadata.tmp") == 0;
}

int dcp_list(const struct folder *folder, const char *save, strings *names, struct error *error)
{
    /* Listing "." would give only the file that the user named. */
    return folder_list(folder, *save ? save : "./", names, error);
}

/* PyTorch looks for a rank's own metadata only where the folder has none for all. */
char *dcp_metadata_path(const struct folder *folder, const char *save)
{
    strings names = {0};
    struct error ignored; /* reading the metadata reports it */
    dcp_list(folder, save, &names, &ignored);
    const char *first = ".metadata";
    if (names_find(&names, first) < 0)
        VEC_EACH (name, &names)
            if (dcp_owns(*name) && !dcp_is_data(*name) && dcp_rank(*name) != NO_SHARD)
                first = "__0.metadata";
    strings_free(&names);
    return xasprintf("%s%s", save, first);
}
