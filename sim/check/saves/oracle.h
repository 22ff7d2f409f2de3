/*
 * Judges a real run by its saves.
 *
 * Method. A correct resume from save k writes the same saves k+1 to n as an uninterrupted run.
 * saved.c reads a run's saves as parts. traits.c learns from uninterrupted runs what each part is:
 * a trained value, a counter, or one that differs by itself; weights.c says which can earn a pass.
 * align.c numbers another run's saves, which tells where it resumed. judge.c finds the first save
 * that differs, and blame.c says which state is at fault. A difference in trained values is a
 * finding. Any other is a suspect, which the caller settles by restarting from that save.
 *
 * Saves are numbered from 1, as in the uninterrupted run.
 */
#pragma once
#include "sim/base/shell.h"
#include "sim/check/finding.h"
#include "sim/check/saves/saved.h"

struct save_rules {
    double tolerance;
    words ignored;      /* globs of parts that are waived; borrowed */
    bool skips_trained; /* the user says that the job is not deterministic */
    bool inherits;      /* the uninterrupted run itself began from a checkpoint */
};

/* What the uninterrupted runs show of all parts of one name. */
struct part_traits {
    const char *name;
    enum saved_kind kind;
    uint64_t count;
    bool is_tensor;
    bool changes, grows;   /* from save to save: in value, and in length */
    bool is_counter;       /* a whole number that advances steadily */
    bool is_trained;       /* a difference in it is a finding */
    bool is_doubted;       /* it is named like a clock or a rate */
    bool could_be_weights; /* if not, its agreeing earns no pass */
    bool is_export; /* as part_is_export says. It is a finding if other values fill the same room */
    bool never_falls; /* a whole number that advances, steadily or not, as an epoch does */
    bool is_read;     /* by a resume */
    bool is_unstable; /* two uninterrupted runs disagree on it */
    bool is_waived;
};

struct save_reference {
    struct save_rules rules;
    struct run_saves run;
    VEC(struct part_traits) traits, output_traits; /* by name */
    bool labels_are_stable;
    bool count_is_stable; /* uninterrupted runs make equally many saves */
};

/* Takes over `run`, which is uninterrupted. */
void save_reference_start(struct save_reference *reference, struct run_saves *run,
                          struct save_rules rules);
/* Leaves out what another uninterrupted run disagrees on. True if that is anything new. */
bool save_reference_add(struct save_reference *reference, const struct run_saves *run);
void save_reference_free(struct save_reference *reference);
/* How two runs from one folder differ in a stable part, or NULL. The caller frees it. */
char *run_saves_difference(const struct save_reference *reference, const struct run_saves *one,
                           const struct run_saves *other);

/* NULL for a part that no save of the reference has. */
const struct part_traits *save_reference_traits(const struct save_reference *reference,
                                                const char *name);
/* Whether the saves hold anything that looks like weights, and whether that can be compared. */
bool save_reference_has_weights(const struct save_reference *reference);
bool save_reference_is_deterministic(const struct save_reference *reference);
/* As text_is_precise, but a number that the line names as a part counts only as that part does. */
bool save_reference_line_tells(const struct save_reference *reference, const char *line);
/* Whether every part that may hold weights is compared. */
bool save_reference_compares_all(const struct save_reference *reference);
/* Whether a glob matches the part's name, or a run of whole components within it. */
bool part_name_matches(const char *glob, const char *name);

bool rules_waive(const struct save_rules *rules, const char *name);

enum { EXTRA_SAVE = 0 }; /* the number of one that the uninterrupted run does not make */

/*
 * Tells by its bytes which save a file belongs to, whichever run wrote it and wherever it now lies.
 * Only files with trained values are listed, or failing those, files that change.
 */
struct cataloged_file {
    uint64_t digest;
    int save;
    size_t group; /* equal for the files of one save of one run */
};
typedef VEC(struct cataloged_file) save_catalog;

/* `numbers` has one for each save of `run`. It is NULL for the reference's own run. */
void save_catalog_add(save_catalog *catalog, const struct save_reference *reference,
                      const struct run_saves *run, const int *numbers);

typedef VEC(uint64_t) file_digests; /* as fs_digest gives them */
bool file_digests_have(const file_digests *files, uint64_t digest);

/* What is known of a run besides its saves. */
struct run_facts {
    const save_catalog *catalog;
    file_digests held; /* of the files that it found in its folder */
    file_digests read; /* of those among them that it opened for reading */
    bool ended_well;   /* if not, its last save may be torn, and it owes no more */
    bool was_finished; /* an earlier run had made the last save, and may have removed it since */
    bool is_disturbed; /* a signal or a fault may have made it save out of turn, or skip a save */
    bool was_stopped;  /* in part, or by a signal: a later run may write the final model */
    /* If it read a save that was made on SIGTERM: its label, and the save that it follows. */
    const char *parting_label;
    int parting_follows;
    bool line_agrees;   /* named or not, its result is precise and is the uninterrupted run's */
    bool result_agrees; /* the user named a result, and it is the uninterrupted run's */
};

enum save_symptom {
    SAVES_AGREE,
    SAVES_LOSE_STATE = 100, /* clear of the callers' own symptoms */
    SAVES_MISCOUNT,
    SAVES_DIFFER,
    SAVES_END_EARLY,
    SAVES_END_LATE,
    SAVES_OUTPUT_DIFFERS,
    SAVES_MISLEAD_NEXT_RESUME,
    SAVES_LOSE_FINAL_MODEL,
};

/* A save that differs, but not in trained values. */
struct suspect_save {
    size_t index; /* among the run's saves */
    int save;
    strings parts;      /* likeliest first; none if only its name differs */
    strings details;    /* a sentence for each of the first few */
    bool is_removed;    /* for a caller that finds it gone at the end */
    bool needs_restart; /* a resume would read what differs */
};

struct save_judgement {
    int *numbers;     /* for each save of the run */
    int resumed_from; /* 0 from the start; below 0 from before an inherited checkpoint */
    bool knows_start; /* false if the run failed before it showed where it resumed */
    size_t extra_saves;
    size_t trained_compared; /* parts that depend on the weights */
    bool read_unknown;       /* it saved nothing, and what it read is no save as any run wrote it */
    bool used_finals;        /* the verdict rests on what the run found of the final model */
    const char *parting_label; /* the facts', if that is where it resumed */
    bool used_held;            /* the verdict rests on files that the run did not read */

    bool diverged;
    /* It rests on raw bytes or single numbers, which a coarse clock can change: add one more
     * uninterrupted run to the reference before reporting it. */
    bool is_weak;
    int save;               /* the first that differs, or 0 */
    strings parts;          /* those blamed, likeliest first */
    struct finding finding; /* if it diverged */

    char *other_output;                /* how one differs that is no finding and no log, or NULL */
    VEC(struct suspect_save) suspects; /* if not: each save in which something new differs */
};

void saves_judge(const struct save_reference *reference, const struct run_saves *run,
                 const struct run_facts *facts, struct save_judgement *judgement);
void save_judgement_free(struct save_judgement *judgement);

/*
 * The finding for a suspect, once a restart from it has gone wrong. `outcome` completes "the next
 * resume ...", as "diverges" does.
 */
void suspect_save_finding(const struct suspect_save *suspect, int resumed_from,
                          enum invariant invariant, const char *outcome, struct finding *finding);
/* Appends the lines that say how it differs. */
void suspect_save_details(const struct suspect_save *suspect, int resumed_from, strings *details);
/* As in "save 2 (step-6)" or "the start". The caller frees it. */
char *save_reference_name(const struct save_reference *reference, int save);
