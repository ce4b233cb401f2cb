/* Seeded randomness for property tests. Any state is a valid seed. */
#ifndef P2PB_TESTS_RANDOM_H
#define P2PB_TESTS_RANDOM_H

#include <stdint.h>

uint64_t random_bits(uint64_t *state);
int random_below(uint64_t *state, int limit);
double random_uniform(uint64_t *state); /* in (0, 1) */
double random_normal(uint64_t *state);

#endif
