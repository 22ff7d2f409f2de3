/*
 * A view is what one resume learned of its state: a byte of flags for each path of the plan. States
 * that look the same through it share that resume's outcome, and need no run of their own.
 */
#pragma once
#include "sim/search/crashtest/plan.h"
#include "sim/target/real/read_set.h"

enum {
    VIEW_NAME = 1,   /* whether it is there, and what kind of thing it is */
    VIEW_STATUS = 2, /* its size and times */
    VIEW_CONTENT = 4,
    VIEW_REACHED = 8, /* its path was spelled, so the resume could have looked inside */
    VIEW_ALL = 15,
};

void view_from_read_set(const struct plan *plan, const struct read_set *reads, uint8_t *view);
/* Equal for states that look the same. A NULL view sees everything. */
uint64_t view_digest(const struct plan *plan, const uint8_t *view, const struct crash_state *state);
