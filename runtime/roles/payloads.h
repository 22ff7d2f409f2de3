/* The bodies of the messages of training; env/message.h says which goes with which type. */
#pragma once
#include "runtime/env/task.h"
#include "runtime/protocol/rebase.h"

enum { MAX_TICKET_BATCHES = 128, NO_TICKET = -1 };

/* A ticket is a unit of work: pull once, then compute and push a gradient for each batch. */
struct ticket {
    int64_t id, step;
    uint64_t generator;
    bool is_retry; /* a batch is being redone, so the worker drops the values that it holds */
    int count;
    int64_t batches[MAX_TICKET_BATCHES]; /* only `count` of them are sent */
};

struct pull {
    int64_t ticket;
    /* In an answer, the ps's step. In a request, answer only after this step; -1 for at once. */
    int64_t step;
};

struct admitted_batch {
    int64_t batch, ticket;
    double lr_scale;
};

struct start_request {
    int64_t run, sequence;
    enum ckptsim_start start;
    bool rejoin; /* if set, a ps that has already started ignores the request */
    struct rebased_counters counters;
    struct ckptsim_rebased_param params[];
};

struct shard_status {
    int64_t ticket; /* if it answers a push; then `accepted` has the verdict on each batch */
    bool accepted[MAX_TICKET_BATCHES];
    bool started;
    unsigned loaded; /* state items */
    int64_t run;
    int64_t buffered; /* gradients accepted for the next step */
    struct progress progress;
    int64_t versions[]; /* CKPTSIM_NONE for a parameter that it has neither loaded nor started */
};

static inline size_t status_size(const struct job *job)
{
    return sizeof(struct shard_status) + job->model.params.count * sizeof(int64_t);
}

/* Gives route_param of each parameter, in an array that the caller frees. */
int *job_owners(const struct job *job);

/* The ps that holds a parameter's version. For a table spread over all of them, that is ps 0. */
static inline int version_shard(int owner)
{
    return owner == EVERY_SHARD ? 0 : owner;
}
