/* A checkpoint that is a set of files of weights and other state, some tied together by an index.
 */
#pragma once
#include "sim/inspect/inspect.h"

/* A name or a value may claim any number of ranks. Beyond this many, none is looked for. */
#define MAX_RANKS 65536

/* By the name, or where that is ambiguous by the first bytes. An index has its shards' format.
 * NULL if the file holds no weights. */
const struct file_format *weights_format(struct folder *folder, const char *path);

/* Whether the name alone says that it holds weights. */
bool weights_is_named(const char *path);

/* Whether a resume needs the file. Beside torch or safetensors files, a pickle or an array may as
 * well be a vocabulary or a sample, so there its name must speak for it. */
bool weights_are_needed(struct survey *survey, const char *path);
/* Whether the name says that it holds weights in a format that ckptsim cannot read. */
bool weights_are_foreign(const char *path);
/* Whether the name says that it is a script's own state, in whatever format. */
bool is_named_as_state(const char *path);
/* Whether it is named as JSON, and small enough to be parsed in passing. */
bool is_small_json(const struct folder *folder, const char *path);

/* The name that an index and its shards share, as model.safetensors; any other file's own. The
 * caller frees it. */
char *weights_unit(const char *path);

/* The index of a shard of Keras's, which the caller frees; NULL for any other file. An index that
 * was never written is known by its first shard. */
char *keras_find_index(const struct folder *folder, const char *path);

/* Checks those of `paths` that hold weights, and counts the size of all. */
void weights_examine(struct survey *survey, const strings *paths,
                     struct found_checkpoint *checkpoint);

/* The same for all the files in the checkpoint's folder. `paths`, unless NULL, gets them. */
void weights_examine_folder(struct survey *survey, struct found_checkpoint *checkpoint,
                            strings *paths);

/* Warns if `name` is what a writer calls a file or folder until it is whole. Gives whether so. */
bool weights_note_leftover(struct survey *survey, const char *name);

/* Reports the file with that path as missing unless it is there, and gives whether it is. */
bool require_file(struct survey *survey, struct found_checkpoint *checkpoint,
                  const char *consequence, const char *format, ...) PRINTF_LIKE(4, 5);
void require_json(struct folder *folder, struct found_checkpoint *checkpoint, const char *path);
/* Reports each of FSDP's folders that is empty. `paths` are the checkpoint's files. */
void require_sharded_folders(struct survey *survey, struct found_checkpoint *checkpoint,
                             const strings *paths);
/* Reports the gaps among files that are named for a rank, up to any world_size that they state. */
void require_every_rank(struct survey *survey, struct found_checkpoint *checkpoint);
/* For the generators that each rank saves as START, its number, END. The first gives the highest
 * number, plus one. The second needs the checkpoints sorted. */
int64_t count_rank_files(const strings *paths, const char *start, const char *end);
void require_rank_files(struct survey *survey, const char *start, const char *end);
