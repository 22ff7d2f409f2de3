/* A fault that must strike the running job is tried as a scenario of the real target. */
#pragma once
#include "sim/history/real_run.h"
#include "sim/history/record.h"
#include "sim/search/crashtest/baseline.h"

struct fault_case {
    enum tried_fault fault;
    uint64_t kind;   /* equal for cases of which one that fails explains the others */
    char *what;      /* what is done to the job, in words */
    char *launches;  /* as a YAML list; their commands are filled in later */
    char *expect;    /* as a YAML mapping, or NULL */
    int struck;      /* the launch that the fault meets, from 0 */
    int64_t wait_ns; /* that the fault adds to a launch */
    int hash_seed;   /* for the launches after the first, if the order of a set matters; or 0 */
    bool is_quick;   /* it leaves no save half done, so --quick has it too */
    bool is_relative;
    bool names_last_line; /* as its result, unless the user named another */
    bool stops_as_a_kill; /* if the job changes nothing more, it leaves what a kill would have */
};
typedef VEC(struct fault_case) fault_cases;

void fault_case_free(struct fault_case *one);
/* The text as one YAML value. The caller frees it. */
char *yaml_quote(const char *text);
/*
 * The scenario's text, which the caller frees. One that `is_kept` must pass once the code is fixed,
 * when its faults may no longer find their moment.
 */
char *fault_case_scenario(const struct fault_case *one, const struct subject *subject,
                          const struct baseline *baseline, bool is_kept, struct error *error);

/* One file operation of a run that was made for a sweep. */
struct seen_op {
    const struct record *record;
    int number;    /* as at_op counts its role's */
    int process;   /* its id */
    size_t logged; /* so many of the launch's changes had been made, with this one */
    int save;      /* of the launch, from 1, that it is part of; or 0 */
};
typedef VEC(struct seen_op) seen_ops;
/* Appends those of the launch with that index. */
void seen_ops_list(const struct run *run, int index, seen_ops *ops);
/* As in "at_op: 7, by: worker/0". The caller frees it. */
char *seen_op_moment(const struct seen_op *op);

/* The runs from which the cases are chosen. The last two are NULL unless they are needed. */
struct case_sources {
    const struct crashtest_options *options;
    const struct run *plain;
    const struct run *resumed;  /* killed after the save that case_middle_save gives, and resumed */
    const struct run *crossing; /* under cross_device */
};
int case_middle_save(const struct run *plain);
/* Appends one case for each kind of operation and moment. */
void cases_choose(const struct case_sources *sources, enum tried_fault fault, fault_cases *cases);
