/* Each decision's query and answer as JSON; docs/plugins.md shows them. */
#pragma once
#include <jansson.h>

#include "runtime/protocol/decision.h"

/* The asking side. */
json_t *wire_write_query(enum decision_kind kind, const void *query);
int wire_read_answer(enum decision_kind kind, const void *query, json_t *json, void *answer,
                     struct error *error);

/* The answering side: a query, and a blank answer to it. */
struct exchange {
    union {
        struct ckptsim_select_query select;
        struct ckptsim_rebase_query rebase;
        struct ckptsim_prune_query prune;
        struct ckptsim_admit_query admit;
        struct ckptsim_ready_query ready;
        struct ckptsim_on_death_query on_death;
    } query;
    union {
        struct ckptsim_select_answer select;
        struct ckptsim_rebase_answer rebase;
        struct ckptsim_prune_answer prune;
        struct ckptsim_admit_answer admit;
        struct ckptsim_ready_answer ready;
        struct ckptsim_on_death_answer on_death;
    } answer;
    void *query_items, *answer_items;
};

/* The query's names point into `json`. Free the exchange whether or not this fails. */
int wire_read_query(enum decision_kind kind, json_t *json, struct exchange *exchange,
                    struct error *error);
json_t *wire_write_answer(enum decision_kind kind, const void *query, const void *answer);
void exchange_free(struct exchange *exchange);
