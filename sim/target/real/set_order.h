/*
 * Finds resumes that go wrong for only some orders of a Python set, as when an optimizer's groups
 * are made from one.
 *
 * Method. That order follows the hash seed, which Python draws at its start and a fork cannot
 * change. So a Python that was given no seed gets one of ours, cold or forked: the first run has
 * one, and all later runs have another. Two seeds agree on the order of two names half of the time.
 * So one more resume goes through every set backwards (preload/ckptsim_sets.py). That is no real
 * Python, and proves nothing. But if it fares worse, cold resumes with further seeds look for one
 * that does too, and only that is reported.
 */
#pragma once
#include <stdbool.h>

/* The twenty after the usual one all miss a wrong order of two names once in a million times. */
enum { FIRST_HASH_SEED = 1, USUAL_HASH_SEED = 2, LAST_HASH_SEED = 22 };

struct set_order {
    int hash_seed; /* 0 for the usual one. With any other, Python starts cold */
    bool is_reversed;
};

/* Of a resume's last save. It is incomparable if two uninterrupted runs train differently. */
enum resume_rating { RESUME_AGREES, RESUME_DIVERGES, RESUME_INCOMPARABLE };

#define NO_HASH_SEED_FOUND                                                                         \
    "a resume goes wrong if Python's sets are gone through backwards, but with no hash seed that " \
    "was tried; sort a set before its order decides anything"
