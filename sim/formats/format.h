/*
 * Checkpoint files as named parts.
 *
 * Method: a format is one descriptor in a registry. Its reader checks all that the format lets it
 * check, and lists the file's parts: the name, type and shape of each, and where its elements lie.
 * Only small values are held. Others are streamed later, in bounded memory, so two checkpoints of
 * any size compare by value however each is sharded. Nothing in a file is executed or trusted, and
 * no path leads outside the opened folder. All state is in the caller's structs; a process opens a
 * struct folder of its own.
 */
#pragma once
#include "runtime/checkpoint/shard.h"
#include "sim/formats/names.h"
#include "sim/formats/part.h"

#define NO_SHARD (-1)

struct read_failure {
    enum read_result result;
    char *file;
    int shard;
    char *detail;
};
typedef VEC(struct read_failure) failure_list;

/* Appends a failure if `result` is one, and gives `result`. */
int failure_add(failure_list *list, int result, const char *file, int shard,
                const struct error *error);
void failures_free(failure_list *list);

/* What a file says about the save that wrote it. A format sets the fields that it has. */
struct save_stamp {
    int64_t step; /* or NO_VERSION */
    int64_t run, sequence;
    int shard, shards;
    uint64_t checksum;
    struct parent_link parent;
};

/* Digests of a shard's checksums. A shard is stale if its `found` is another's `expected`. */
struct shard_digest {
    int shard;
    uint64_t expected, found;
};
typedef VEC(struct shard_digest) shard_digests;

/* What reading gave. It starts zeroed, and each read adds to it. */
struct contents {
    part_list parts;
    failure_list failures;   /* none if all that was read is whole */
    failure_list unlisted;   /* files of which `parts` lacks some or all */
    strings claimed;         /* other files that a format has read, besides those of its pieces */
    bool unchecksummed;      /* some of the data has no checksum, so a changed value would pass */
    uint64_t size;           /* of the files read */
    shard_digests digests;   /* of the shards that an index lists */
    struct save_stamp stamp; /* of the last file */
};
void contents_free(struct contents *contents);

/* A request to read one file, which format_read completes for the format. */
struct reader {
    struct folder *folder;
    const char *path;
    const char *prefix; /* put before each part's name; may be NULL */
    bool verify_only;   /* the format may leave out parts that take extra work to list */
    struct contents *contents;
    struct span bytes; /* the whole file, which is open and not empty; it has the struct error */
};

struct value_tree;
/* Adds the tree's values under `name`, unless only verifying, or else notes the file as unlisted.
 */
void reader_list_tree(struct reader *reader, const struct value_tree *tree, const char *name);

struct file_format {
    const char *name;
    int rank;            /* lower is tried first */
    const char *pattern; /* recognises a file by its path, as fnmatch does; or NULL */
    bool (*recognise)(struct folder *folder, const char *path); /* by its start; or NULL */
    /* Verifies the file and adds its parts. Gives the file's own enum read_result; the failures of
     * other files that it refers to go to `contents`. */
    int (*read)(struct reader *reader);
    bool has_checksums;
    bool guesses; /* unless `pattern` matches, a file that does not parse is of no known format */
};

void format_register(const struct file_format *format);

#define REGISTER_FORMAT(format)                                                                    \
    __attribute__((constructor)) static void register_##format(void)                               \
    {                                                                                              \
        format_register(&(format));                                                                \
    }

/* NULL if the file is of no known format. */
const struct file_format *format_recognise(struct folder *folder, const char *path);
/* Gives the first failure that it added, or READ_WHOLE. */
enum read_result format_read(const struct file_format *format, struct reader request);
/* Whether only the file's first bytes speak for the format. */
bool format_is_guess(const struct file_format *format, const char *path);
/* Fills `contents` from all of an opened file or folder. Parts are sorted, and named FILE/NAME, or
 * FILE if it is one value. Formats read in order of rank, and skip what an earlier one claimed. A
 * file that is damaged, or not wholly listed, or of no known format, is a part of kind bytes. */
enum read_result contents_read(struct folder *folder, struct contents *contents);
/* The same for these sorted paths only. It adds to `contents`. */
enum read_result contents_read_files(struct folder *folder, const strings *paths,
                                     struct contents *contents);

/* Appends the paths of the files in `path` and in the folders below it, sorted. `failures`, unless
 * NULL, gets the folders that cannot be listed. */
void folder_gather(const struct folder *folder, const char *path, strings *paths,
                   failure_list *failures);

/* For a caller that knows from the folder's layout what a file must be. */
extern const struct file_format json_format, pickle_format, npy_format, npz_format;
extern const struct file_format ckptsim_shard_format, safetensors_format, torch_format,
    tensorflow_format, elasticdl_format, singa_format, paddle_format;

bool torch_is_named(const char *path);
bool torch_has_magic(struct folder *folder, const char *path);
/* Whether the archive holds the values of any tensor. */
bool torch_has_storages(struct folder *folder, const char *path);
