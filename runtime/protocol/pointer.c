#include "runtime/protocol/pointer.h"

static const char latest_key[] = "model_checkpoint_path: \"";
static const char all_key[] = "all_model_checkpoint_paths: \"";

static void add_line(struct buffer *out, const char *key, const char *path)
{
    buffer_printf(out, "%s", key);
    for (; *path; path++)
        buffer_printf(out, *path == '"' || *path == '\\' ? "\\%c" : "%c", *path);
    buffer_printf(out, "\"\n");
}

void pointer_format(const strings *paths, struct buffer *out)
{
    add_line(out, latest_key, paths->items[paths->count - 1]);
    VEC_EACH (path, paths)
        add_line(out, all_key, *path);
}

/* The path of a whole line with that key, or NULL. Advances past the line. */
static char *take_line(const char **text, const char *key)
{
    if (strncmp(*text, key, strlen(key)) != 0)
        return NULL;
    AUTO(buffer_free) struct buffer path = {0};
    const char *at = *text + strlen(key);
    for (; *at && *at != '"'; at++) {
        at += at[0] == '\\' && at[1];
        buffer_add(&path, at, 1);
    }
    if (*at != '"' || path.size == 0)
        return NULL;
    *text = at + 1 + (at[1] == '\n');
    return buffer_take(&path);
}

bool pointer_parse(const struct buffer *file, strings *paths)
{
    const char *text = buffer_text(file), *end = text + file->size;
    char *latest = take_line(&text, latest_key);
    if (!latest)
        return false;
    for (char *path; (path = take_line(&text, all_key));) {
        if (strcmp(path, latest) == 0)
            free(path);
        else
            VEC_PUSH(paths, path);
    }
    VEC_PUSH(paths, latest);
    if (text != end)
        strings_free(paths);
    return text == end;
}
