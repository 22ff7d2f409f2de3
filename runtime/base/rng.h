/* SplitMix64. Its whole state is one word, so it is trivial to seed, save and compare. */
#pragma once
#include <stdint.h>

static inline uint64_t rng_next(uint64_t *state)
{
    uint64_t z = (*state += 0x9e3779b97f4a7c15U);
    z = (z ^ (z >> 30)) * 0xbf58476d1ce4e5b9U;
    z = (z ^ (z >> 27)) * 0x94d049bb133111ebU;
    return z ^ (z >> 31);
}

/* A seed for the stream that `key` names within `seed`. */
static inline uint64_t rng_derive(uint64_t seed, uint64_t key)
{
    uint64_t state = rng_next(&seed) ^ key;
    return rng_next(&state);
}

/* In [0, bound); 0 when the bound is. */
static inline uint64_t rng_below(uint64_t *state, uint64_t bound)
{
    return (uint64_t)(((unsigned __int128)rng_next(state) * bound) >> 64);
}

/* In [0, 1). */
static inline double rng_unit(uint64_t *state)
{
    return (double)(rng_next(state) >> 11) * 0x1p-53;
}
