/* A sequence for each atomic operation in which every old value is known in advance, so that a
 * kernel can check what each of its atomics returns. Include a header of primitives first. */
#ifndef P2PB_ATOMIC_STATE_H
#define P2PB_ATOMIC_STATE_H

PRIMITIVE uint64_t atomic_state(uint32_t operation, uint64_t steps)
{
    switch (operation) {
    case P2PB_ATOMIC_ADDF32:
        return float_bits((float)steps);
    case P2PB_ATOMIC_MIN32:
        return UINT32_MAX - steps;
    case P2PB_ATOMIC_AND32:
        return steps < 32 ? (uint32_t)(UINT32_MAX << steps) : 0;
    default:
        return steps;
    }
}

/* Takes a word from state `step` to the next. Returns 0 if it held what it should. */
PRIMITIVE uint64_t atomic_advance(uint32_t operation, uint64_t *word, uint64_t step)
{
    const uint64_t before = atomic_state(operation, step);
    const uint64_t operand =
        operation <= P2PB_ATOMIC_ADDF32 ? 1 : atomic_state(operation, step + 1);
    return atomic_apply(operation, word, operand, before) ^ before;
}

#endif
