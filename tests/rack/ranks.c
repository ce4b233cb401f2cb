/* Makes each rank of p2pbench-mpi-sim a simulated tray. The linker puts these functions around
 * those of bench/mpi/ranks.c, which still do all their work. */
#include "../../bench/mpi/ranks.h"
#include "../sim/faults.h"
#include "../sim/ledger.h"

#include <math.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>

#define EXCHANGE_NS 500e3 /* a guess: a message to each host, and two naps */

/* After the roll call, the hosts' runs, the check of a round, and six turns. */
static int exchanges_before(const sim_fault *fault)
{
    return fault->number ? (int)fault->number - 1 : 2 + (3 + 2 * sim_ledger->rank_count) + 6;
}

static bool strikes(sim_fault_kind kind)
{
    sim_fault *fault = sim_rank_fault(kind, sim_ledger->rank);
    return fault && fault->occasions++ == exchanges_before(fault);
}

/* NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp): the linker's names */
__typeof__(ranks_start) __real_ranks_start, __wrap_ranks_start;
__typeof__(ranks_exchange) __real_ranks_exchange, __wrap_ranks_exchange;

struct job __wrap_ranks_start(void)
{
    const struct job job = __real_ranks_start();
    sim_ledger->rank = job.rank;
    sim_ledger->rank_count = job.size;
    return job;
}

/* Each letter carries its sender's clock, and no rank goes on before the latest. */
void __wrap_ranks_exchange(int stage, int addressee, const struct letter *own,
                           struct letter *letters)
{
    if (strikes(SIM_RANK_HANGS))
        sim_block_forever();
    if (strikes(SIM_RANK_KILLED))
        raise(SIGKILL);
    double clock_ns = sim_ledger->now_ns;
    const struct letter stamped = {.size = own->size + sizeof clock_ns,
                                   .bytes = sim_allocate(own->size + sizeof clock_ns)};
    memcpy(mempcpy(stamped.bytes, own->bytes, own->size), &clock_ns, sizeof clock_ns);
    __real_ranks_exchange(stage, addressee, &stamped, letters);
    free(stamped.bytes);
    for (struct letter *letter = letters; letter < letters + sim_ledger->rank_count; letter++) {
        if (letter->size == 0)
            continue;
        letter->size -= sizeof clock_ns;
        memcpy(&clock_ns, letter->bytes + letter->size, sizeof clock_ns);
        sim_ledger->now_ns = fmax(sim_ledger->now_ns, clock_ns + EXCHANGE_NS);
    }
}
/* NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp) */
