/* Seeded noise, and clocks that start cold. */
#ifndef P2PB_SIM_NOISE_H
#define P2PB_SIM_NOISE_H

#include <stdint.h>

uint64_t sim_random_bits(uint64_t *state);
uint64_t sim_hash_text(const char *text);

/* What to multiply the duration of one operation between two devices by. */
double sim_noise_factor(int source, int target);

/* Notes that two devices have just worked for this long, which warms their clocks. */
void sim_noise_note_work(int source, int target, double duration_ns);

void sim_noise_reset(void);

#endif
