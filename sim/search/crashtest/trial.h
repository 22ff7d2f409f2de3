/* One run of the command on one state, and how it fared. */
#pragma once
#include "sim/search/crashtest/baseline.h"
#include "sim/search/crashtest/plan.h"

/* It holds no pointers, since it comes back from a worker through a pipe. */
struct trial_outcome {
    struct traced_end end;
    char difference[400]; /* of the result from the baseline's, or "" */
    bool said_resumed;
    double resumed_from; /* 0 unless it said */
    bool opened_data;    /* a file that the recorded run wrote */
    bool read_data;      /* the same, but known only of the finished folder */
    char read_ignored[256], read_leftover[256]; /* a path, or "" */
    char stderr_tail[1200];
};

struct trial {
    const struct subject *subject;
    const struct baseline *baseline;
    struct plan *plan;
    size_t state;
    struct origin origin;
    enum launch_kind kind;
    int64_t limit_ns;
    bool isolated; /* in a namespace, so that others can run beside it */
    int slot, port;
};

/* Only for a process of its own, with no children. `view` has a byte for each path of the plan. */
int trial_run(const struct trial *trial, struct trial_outcome *outcome, uint8_t *view,
              struct error *error);
