/* One run of the command on a folder, recorded and watched. It is judged later, by trial.h. */
#pragma once
#include "sim/check/saves/oracle.h"
#include "sim/search/crashtest/subject.h"

struct resume_request {
    enum launch_kind kind;
    int slot, port;
    int64_t limit_ns;
    bool sees_reads; /* and not just opens, which is slow */
    int id;          /* under which its output is kept, as resume_kept_path names it */
    enum python_start start;
    struct set_order order;
};

struct resume {
    struct resume_request request;
    struct disk_state folder; /* as it found it */
    struct read_set reads;
    struct recording recording;
    file_digests held, read;
    strings opened;           /* the paths that it opened for reading */
    strings read_from;        /* those from which it did read, if it was asked to see that */
    struct run_result result; /* if it ended well */
    bool said_resumed;
    double said_step; /* by --resumed */
    char stderr_excerpt[1200];
};

/*
 * Takes over the folder, builds it in the workspace, and runs the command. The calling process must
 * have no children. Free the resume, which must not move, whether or not this succeeds.
 */
int resume_run(struct resume *resume, const struct subject *subject, struct disk_state folder,
               struct resume_request request, struct error *error);
void resume_free(struct resume *resume);

/* What is kept of a run, such as its "stderr". The caller frees the path. */
char *resume_kept_path(const struct subject *subject, int id, const char *name);

static inline struct op_range recording_range(const struct recording *recording)
{
    return (struct op_range){recording->log, recording->first_op, disk_log_length(recording->log)};
}
