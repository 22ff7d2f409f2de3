/* What the files of this folder share. */
#pragma once
#include "sim/check/real/real_verdict.h"
#include "sim/disk/crash.h"
#include "sim/history/real_run.h"

/* The symptoms, apart from those of enum save_symptom. */
enum real_symptom {
    REAL_HANGS,
    REAL_FAILS,
    REAL_FAILS_AFTER_CHANGES,
    REAL_FALLS_BACK,
    REAL_LOSES_LAST_SAVE,
    REAL_CARRIES_COUNTER,
    REAL_SAVES_NOTHING,
    REAL_LOSES_WEIGHTS,
    REAL_OVERWRITES_WEIGHTS,
    REAL_IGNORES_PARTING_SAVE,
    REAL_RESULT_DIFFERS,
};

struct real_reference {
    const struct real_baseline *baseline;
    const struct save_layout *layout;
    struct save_reference saves;
    bool is_confirmed; /* by one more run, after the clock's seconds had changed */
};

/* A whole save that some launch made. */
struct whole_save {
    int number, launch;
    char *label;
    size_t found_at; /* among that launch's saves */
    size_t rest;     /* in that launch's log, as in struct real_save */
    strings paths;   /* of the files that a resume reads */
    file_digests digests;
    bool is_damaged;      /* by the scenario */
    bool is_acknowledged; /* the job had gone on, so it must be intact or have a successor */
};

/* A whole save that a launch made out of turn, as its last, when it was told to stop. */
struct parting_save {
    char *label;          /* NULL if there is none */
    int follows;          /* it has trained further than the save of that number */
    file_digests digests; /* of the files with its trained values */
};

/* One training of a model. A fresh or warm start begins it, and resumes continue it. */
struct real_training {
    const char *dir;
    struct real_reference *reference; /* NULL if no run without faults has saved */
    int reference_launch;             /* whose job that is */
    int last_launch;
    save_catalog catalog;
    VEC(struct whole_save) saves; /* in the order in which they were made */
    struct parting_save parting;
    bool is_warm, is_finished, is_damaged;
};

struct real_judge {
    const struct run *run;
    struct real_references *references;
    struct verdict *verdict;
    struct error *error;
    char *scratch; /* a path that does not exist */
    VEC(struct real_training *) trainings;
    size_t trained_compared; /* parts that depend on the weights */
    strings doubts;          /* why the run cannot pass, unless it shows a violation */
};

/* One run of the job, and what it shows: a launch of the scenario, or a restart after one. */
struct judged_launch {
    int index; /* of the launch whose job it is */
    const struct real_launch *real;
    struct real_training *training;
    bool continues;     /* an earlier launch of that training left the folder */
    bool is_comparable; /* with the reference, as a job that trains differently is not */
    struct run_saves saves;
    struct run_facts facts;
    struct save_judgement judgement;
    char *result_difference;      /* from the uninterrupted run's, or NULL */
    bool result_tells;            /* it was compared, and could stand for the weights */
    bool refused;                 /* as may_refuse allows */
    VEC(struct finding) findings; /* each summary lacks its subject, such as "launch 2" */
};

/* references.c. `*found` is NULL if the baseline's job did not complete or saved nothing. */
int reference_find(struct real_judge *judge, const struct real_baseline *baseline,
                   struct real_reference **found);
struct save_rules real_job_rules(const struct real_job *job);
/* Runs the job without faults once more. Returns 1 if more parts turn out to vary by themselves. */
int reference_confirm(struct real_judge *judge, struct real_reference *reference, int launch);
int reference_read_saves(struct real_judge *judge, const struct real_reference *reference,
                         const struct real_launch *launch, struct run_saves *saves);
/* Whether the two give the same trained values, as far as both have them, up to that save. */
bool references_agree(const struct real_reference *one, const struct real_reference *other,
                      int last_save);
/* Runs a launch's job again without faults, on the folder as it was after so many operations. */
int judge_rerun(struct real_judge *judge, int launch, const struct disk_log *log, size_t after,
                struct real_launch *out);

/* training.c */
bool path_is_in(const struct launch *spec, const char *path, const char *dir);
/* Of a file's bytes, as fs_digest gives it. */
int entry_digest(struct real_judge *judge, const struct disk_state *state,
                 const struct disk_entry *entry, uint64_t *digest);
/* Fills in which files the launch found in its folder, and which of them it read. */
int launch_digest_files(struct real_judge *judge, struct judged_launch *launch);
/* The training that the launch finds in its folder, or NULL. */
struct real_training *training_found(const struct real_judge *judge,
                                     const struct judged_launch *launch);
void training_note_damage(struct real_training *training, const struct real_launch *launch);
/* Adds those saves of the launch that are whole. */
void training_add_saves(struct real_training *training, const struct judged_launch *launch,
                        bool power_was_lost);
/* These give the one with the highest number, or NULL. An intact one is below `limit`. */
const struct whole_save *training_newest_intact(const struct real_training *training,
                                                const file_digests *held, int limit);
const struct whole_save *training_newest_acknowledged(const struct real_training *training);
/* Whether the save has every part of that save of the reference, and can be read. */
bool save_is_whole(const struct save_reference *reference, int number,
                   const struct save_parts *save, bool must_agree);
void training_free(struct real_training *training);

/* parting_save.c. Notes the launch's, after its other saves have been added. */
void parting_save_note(struct real_training *training, const struct judged_launch *launch);
bool parting_save_was_read(const struct judged_launch *launch);
/* Whether the launch found it in its folder, opened none of it, and resumed from before it. */
bool parting_save_is_ignored(const struct judged_launch *launch);
void parting_save_free(struct parting_save *parting);

/* launch.c. Reads the saves and adds the findings; the files have been digested. */
int launch_judge(struct real_judge *judge, struct judged_launch *launch);
struct finding *launch_add_finding(struct judged_launch *launch, enum invariant invariant,
                                   enum real_symptom symptom, const char *format, ...)
    PRINTF_LIKE(4, 5);
/* Adds the job's own error to the details. */
void launch_report_failure(const struct judged_launch *launch, struct finding *finding);
void judged_launch_free(struct judged_launch *launch);

/* results.c. The first comes once the saves are read, and the second once they are judged. */
int launch_compare_result(struct real_judge *judge, struct judged_launch *launch);
void launch_check_result(struct judged_launch *launch);

/* source.c. In the order in which they are tried. */
enum source_change {
    SOURCE_ENDS_EARLY, /* after its first save, which differs most */
    SOURCE_ENDS_LATE,  /* after the save before the one that was loaded */
    SOURCE_SWAPPED,    /* that one has another's content, for a command that names it */
    SOURCE_CHANGES,
};
/* The training in the launch's first `from`, or NULL. */
const struct real_training *source_find(const struct real_judge *judge,
                                        const struct judged_launch *launch);
/* The save of which `warm` read most files, and of several the last; or NULL. */
const struct whole_save *source_save_loaded(const struct real_training *source,
                                            const struct real_launch *warm);
/* Gives the save that `state` has in place of `loaded`, or NULL. Free `state` in any case. */
const struct whole_save *source_change(const struct run *run, const struct real_training *source,
                                       const struct whole_save *loaded, enum source_change change,
                                       struct disk_state *state);
/* Returns 1 if `warm` read files, and `state` has the same bytes in them all. */
int source_looks_the_same(struct real_judge *judge, const struct real_launch *warm,
                          const struct disk_state *state);

/* source_exports.c. A source whose exports, such as its final model, come from another save. */
struct remade_source {
    struct disk_log *log; /* of the new state, or NULL if the job reads no export */
    char *unmade;         /* an export that may hold weights, and that is as it was; or NULL */
    VEC(double) numbers;  /* whole ones that the exports hold, and that are as they were */
};
/* Changes `state`, which has `other` in place of `loaded`. Free `remade` after `state`. */
int source_remake_exports(struct real_judge *judge, const struct real_training *source,
                          const struct real_launch *warm, const struct whole_save *const from[2],
                          struct disk_state *state, struct remade_source *remade);
void remade_source_free(struct remade_source *remade);

/* float_patch.c. Finds the floats `found` in a file's bytes, and puts `given` there. */
bool floats_replace(struct buffer *bytes, const double *found, const double *given, uint64_t count);

/* warm_start.c. Adds the findings about `counters` and `roundtrip`. */
int warm_start_judge(struct real_judge *judge, struct judged_launch *launch);

/* overwritten.c. The saves of two runs of a warm start, read with their values; some may be NULL.
 */
struct warm_values {
    const struct save_parts *source_first, *loaded[2], *first[2], *second[2];
};
enum weights_fate {
    WEIGHTS_KEPT,
    WEIGHTS_FADED,       /* little of the source is left in the first save */
    WEIGHTS_OVERWRITTEN, /* and training does not converge so fast, and they are back at the start
                          */
};
/* Unless they are kept, `name` takes a part that shows it. */
enum weights_fate weights_follow(const struct save_reference *warm, const struct warm_values *saves,
                                 const char **name);

/* expected_parts.c. Appends a sentence for each of expect.saved that is not met. */
void expected_parts_compare(const struct expect *expect, const struct run_saves *saves,
                            strings *unmet);
