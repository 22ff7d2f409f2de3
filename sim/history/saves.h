/*
 * The saves of a real program, found in the log of its file operations.
 *
 * A save is what one pass of the program's saving code leaves. Nothing is known of that code, so
 * the layout is learned from an uninterrupted run: the names that repeat, numbers aside, and which
 * of them a resume reads. A folder whose name advances, or that is renamed into place, is taken as
 * a whole. Of the series that a resume reads, the one with the most bytes counts the saves, and
 * the others join them by order. With that layout the saves of any other run can be found, also of
 * one that was cut short.
 */
#pragma once
#include "sim/base/digest_map.h"
#include "sim/history/file_versions.h"

/* What the uninterrupted run showed of all files, or all folders, of one shape. */
struct name_series {
    uint64_t shape;
    uint32_t advancing; /* a bit for each number that changes from save to save, as a step does */
    bool is_folder;
    bool is_read;  /* by a resume */
    bool in_saves; /* as a log, or a file that is written once, is not */
    bool in_step;  /* it comes exactly once in each save */
    bool trails;   /* if not, it belongs to the save before it, as a pointer file does */
};

struct save_layout {
    char *folder; /* {dir} within the log, which the names of a save's files leave out */
    VEC(struct name_series) series;
    struct digest_map files, folders; /* by shape, the index of a series */
    struct digest_map lasting;        /* the shapes of files that are not temporary */
    struct digest_map read;           /* the shapes of those that a resume reads */
    int main;         /* the series that counts the saves, or -1 if there are none */
    int naming;       /* the one that labels them: the same, unless only another has the step */
    bool split;       /* see file_versions_find */
    strings slots;    /* see save_slots.h */
    strings required; /* the names that every save has */
    strings finals; /* the paths of outputs that are written once, after the last save has begun */
};

struct save_file {
    char *name; /* within the save, with N for a step: the same in every save */
    char *path; /* in the log, as a resume finds it */
    disk_node node;
    size_t after; /* it had its content after so many operations */
    uint64_t size;
    bool is_read;   /* a resume reads such a file */
    bool is_beside; /* it is not read, and lies in no folder from which a resume reads */
};
typedef VEC(struct save_file) save_files;

struct real_save {
    char *label;  /* "step-3", "last.pt", or "c-3" for the files c-3.index and c-3.data */
    size_t first; /* its first operation on a file */
    size_t whole; /* after so many operations all its files were in place */
    size_t end;   /* and after so many, the syncs that follow at once were done too */
    size_t rest;  /* and the removals after those, short of any of its own files */
    /* It has every required name. In a run that was cut short, the last file may still be torn. */
    bool has_all_names;
    bool has_main;    /* a file of the series that counts the saves */
    save_files files; /* by name */
};
typedef VEC(struct real_save) real_saves;

/*
 * `read` has paths in the log that resumes opened for reading. It may be empty at first, to find a
 * save to resume from: all that repeats then counts. `scratch` is a path that does not exist;
 * without it, slots are not looked for.
 */
void save_layout_learn(struct save_layout *layout, struct op_range uninterrupted,
                       const char *folder, const strings *read, const char *scratch);
/* Takes files like the one at `path` out of the saves, unless a resume reads them. */
void save_layout_leave_out(struct save_layout *layout, struct op_range uninterrupted,
                           const char *path);
void save_layout_free(struct save_layout *layout);

/* Whether a file at that path in the log could be part of a save. */
bool save_layout_may_hold(const struct save_layout *layout, const char *actual);

/* In the order in which they were made. */
void saves_find(const struct save_layout *layout, struct op_range run, real_saves *saves);
/* What the run leaves that is in no save, such as logs and the final model, as if it were a save.
 */
void saves_find_outputs(const struct save_layout *layout, struct op_range run,
                        struct real_save *outputs);
/* Files like the layout's finals that the run found in its folder, and left there unchanged. */
void saves_find_inherited(const struct save_layout *layout, struct op_range run,
                          const struct real_save *outputs, struct real_save *inherited);
void save_free(struct real_save *save);
void saves_free(real_saves *saves);

/* Writes the files, by their names, into a new folder. A link becomes a file that has its text. */
int save_write(const struct disk_log *log, const struct real_save *save, const char *folder,
               struct error *error);
