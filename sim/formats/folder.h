/* A folder that is being read. Every path is relative to it and is resolved here, so that no name
 * or link found inside can lead a read outside. */
#pragma once
#include <stdbool.h>
#include <stdint.h>
#include <sys/stat.h>

#include "runtime/protocol/paths.h"
#include "sim/formats/result.h"

struct readahead;

struct folder {
    char *root;       /* absolute, without links */
    char *boundary;   /* root, or the one folder in it that the user named */
    char *only;       /* the one checkpoint that the user named, or NULL */
    strings names;    /* what root holds, sorted; with `only`, just that checkpoint's */
    strings admitted; /* absolute: entries of root beside `boundary` that may be read too */
    strings opened;   /* those of `names` in which something was read; unsorted */
    struct readahead *readahead;
    uint64_t bytes_read;
};

/* `path` is a folder, a file, or the prefix that a checkpoint's files share. */
int folder_open(struct folder *folder, const char *path, struct error *error);
/* The same folder as the only entry of its parent: a checkpoint's step is often in its name. */
int folder_open_from_parent(struct folder *outer, const struct folder *inner);
/* Lets one more entry of root be read, which `only` depends on. False if it is not there or new. */
bool folder_admit(struct folder *folder, const char *name);
void folder_close(struct folder *folder);

/* The absolute path, which the caller frees. Else NULL with errno set, to EXDEV if it leads out. */
char *folder_resolve(const struct folder *folder, const char *path);
/* Notes that the file is being read. */
void folder_note_opened(struct folder *folder, const char *path);
/* Moves the progress line on by `size` bytes of the file. */
void folder_count_read(struct folder *folder, const char *path, size_t size, double share_done);
/* Explains an errno of folder_resolve or of open, and gives the enum read_result. */
int folder_explain(int error_number, struct error *error);

/* A link counts even if it leads nowhere, so that the attempt to read it gets reported. */
bool folder_has(const struct folder *folder, const char *path);
bool folder_is_folder(const struct folder *folder, const char *path);
/* Of a file; 0 for anything else. */
uint64_t folder_file_size(const struct folder *folder, const char *path);
/* Appends the sorted names in `path`; "." is the root. */
int folder_list(const struct folder *folder, const char *path, strings *names, struct error *error);
