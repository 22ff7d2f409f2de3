/* Failing runs, grouped by cause. The simplest run of each group stands for it. */
#pragma once
#include <jansson.h>

#include "sim/search/explore/attempt.h"

/* The part of a search's finding that holds no pointers. Families are masks of 1 << family. */
struct failing_run {
    struct cause causes[INVARIANT_COUNT]; /* of all the run's findings, in order */
    size_t cause_count, position;         /* the second is this finding's place among them */
    unsigned families;                    /* of the faults that fired */
    unsigned suspect;                     /* the family of those that the search added */
    int64_t subtle;                       /* how many faults are not a kill of the whole job */
    int64_t order;                        /* in the search, which breaks ties */
    uint64_t trace_digest;
};

struct search_finding {
    struct finding finding;
    struct failing_run run;
    char *script;
    strings faults; /* those that fired, as YAML */
    int64_t runs;   /* how many showed this cause */
    bool shrunk;
    char *scenario; /* the path of the script, once it is written */
};
typedef VEC(struct search_finding) search_findings;

/* A worker packs one of an attempt's findings for its message, and the search unpacks it. */
json_t *search_finding_pack(const struct attempt *attempt, const struct node *script,
                            size_t position, int64_t order);
struct search_finding search_finding_unpack(json_t *packed);
void search_finding_free(struct search_finding *found);

/* Takes the finding over. Keeps the simplest of each cause, and counts the runs that showed it. */
void findings_add(search_findings *all, struct search_finding found);

/* Both sort the list, the simplest first. This one leaves those that are worth shrinking. */
void findings_shortlist(search_findings *all);
/* Once they are shrunk, this leaves those that no other accounts for. */
void findings_deduplicate(search_findings *all);

/* Writes it as a scenario in `folder`. */
int search_finding_write(struct search_finding *found, const char *folder, struct error *error);

/* The file is named by `stem` and its content, so that searches can share a folder. */
char *script_write(const char *text, const char *folder, const char *stem, struct error *error);
