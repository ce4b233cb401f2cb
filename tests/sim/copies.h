/* The copy engines. */
#ifndef P2PB_SIM_COPIES_H
#define P2PB_SIM_COPIES_H

#include "work.h"

/* Queues a copy. `startup_share` scales what a queued copy costs before its first byte. */
cudaError_t sim_enqueue_copy(cudaStream_t stream, void *target, const void *source, size_t bytes,
                             double startup_share);

#endif
