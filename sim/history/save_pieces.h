/* What save_layout.c and saves.c share: the files and folders that a run put in place. */
#pragma once
#include "sim/history/saves.h"

/* A version under its first name that is not temporary. */
struct placed_file {
    const struct file_version *version;
    const struct version_name *name;
    size_t done;  /* after so many operations it had both its content and that name */
    size_t piece; /* once pieces are formed */
};
typedef VEC(struct placed_file) placed_files;

/* One file of a series of files, or one folder of a series of folders. */
struct save_piece {
    int series;
    uint64_t slot; /* tells the shards of a series apart, but not its steps */
    const char *path;
    size_t path_length;
    size_t renamed_by; /* the operation that put a folder in place, or 0 */
    size_t first, done;
    uint64_t size;
};
typedef VEC(struct save_piece) save_pieces;

#define NO_PIECE SIZE_MAX

/* In the order in which they were done. They point into `versions`. */
void files_place(const struct save_layout *layout, const file_versions *versions,
                 placed_files *placed);
/* In the order of their first files. A file of no known series gets NO_PIECE. */
void pieces_form(const struct save_layout *layout, placed_files *placed, save_pieces *pieces);
