/* A round-robin tournament by the circle method. Every two of `players` meet in exactly one round,
 * and no player has two partners in a round. Players and rounds count from 0. */
#ifndef P2PB_MEASURE_PLAN_TOURNAMENT_H
#define P2PB_MEASURE_PLAN_TOURNAMENT_H

/* An odd number of players gets a dummy, whose partner sits the round out. */
static inline int p2pb_tournament_rounds(int players)
{
    return players - 1 + players % 2;
}

/* The round in which two different players meet. The last player, or the dummy, meets the one with
 * the round's number; any other two add up to twice that number, modulo the number of rounds. */
static inline int p2pb_tournament_round(int players, int one, int other)
{
    const int rounds = p2pb_tournament_rounds(players);
    if (one == rounds || other == rounds)
        return one + other - rounds;
    return (one + other) * ((rounds + 1) / 2) % rounds;
}

#endif
