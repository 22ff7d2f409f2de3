/* How a resume fared, whatever made the folder that it began from. */
#pragma once
#include "sim/search/crashtest/reference.h"

enum resume_verdict {
    VERDICT_CLEAN,
    VERDICT_RESUME_FAILED,
    VERDICT_DIVERGED,
    VERDICT_LOST_WORK,
    VERDICT_HANG,
};
const char *verdict_name(enum resume_verdict verdict);
enum invariant verdict_invariant(enum resume_verdict verdict);

/* What the saves say is wrong. A list has a line for each item. */
struct trial_blame {
    struct cause cause;
    int save;
    const char *fix; /* a constant, and so the same in every worker */
    char summary[400], details[2000], parts[4000];
};

/* It owns no memory, since it comes back from a worker through a pipe. */
struct trial_outcome {
    /* Whether the first resume lost work depends on when the crash came, so that is not in here. */
    enum resume_verdict verdict;
    struct trial_blame blame; /* its summary is "" if the saves name no cause */
    bool saves_differ;        /* in trained values, at the first resume */
    bool by_restart;          /* the verdict, `end` and `stderr_excerpt` are the second resume's */
    bool is_weak;             /* as in struct save_judgement */
    struct traced_end end;
    char difference[400]; /* of the result from the uninterrupted run's, or "" */
    char stderr_excerpt[1200];

    int from_save; /* where it resumed, if it ended well */
    bool said_resumed;
    double said_step;                     /* 0 unless it said */
    bool compared_saves, compared_result; /* in something that depends on the weights */
    size_t extra_saves, restarts;
    char harmless_detail[400]; /* of the first suspect, or "" */
    char harmless_line[400];   /* how a last line differs that may depend on the launch, or "" */
    char other_output[400];    /* as in struct save_judgement, or "" */

    bool opened_data; /* a file that the recorded run wrote */
    bool read_data;   /* the same, but known only of the finished folder */
    char read_ignored[256], read_leftover[256]; /* a path, or "" */
};

/*
 * Judges a resume, and restarts from those of its own saves that are suspect. All that the verdict
 * rests on is added to its reads. The calling process must have no children. `was_finished` is as
 * in struct run_facts.
 */
int trial_judge(const struct crash_reference *reference, struct resume *resume, bool was_finished,
                struct trial_outcome *outcome, struct error *error);

/* The id under which a run's second resume keeps its output and, if it went wrong, its "state". */
static inline int restart_id(int id)
{
    return -1 - id;
}

/* The lines of one of the lists in struct trial_blame. */
void blame_lines(const char *list, strings *lines);
void blame_pack(const struct finding *finding, const strings *parts, int save,
                struct trial_blame *blame);
