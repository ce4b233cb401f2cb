/* The faults that strike work between two devices. */
#include "work.h"

#include "faults.h"
#include "routes.h"
#include "tasks.h"

#include <signal.h>
#include <sys/resource.h>

enum { CORRUPT_OFFSET = 1160, CORRUPT_BIT = 0x10 };

/* The other device that the work reaches by a path that can be faulty; failing that, the issuer
 * itself. */
static int far_end(const sim_work *work)
{
    int end = work->issuer;
    for (int i = SIM_SOURCE; i <= SIM_TARGET; i++)
        if (work->spans[i].bytes && !work->spans[i].team && work->spans[i].owner != work->issuer)
            end = work->spans[i].owner;
    return work->is_gate || sim_escapes_pair_faults(work->engine, work->issuer, end) ? work->issuer
                                                                                     : end;
}

bool sim_work_survives(const sim_work *work)
{
    const int end = far_end(work);
    if (sim_fault_strikes(SIM_HANG, work->issuer, end) ||
        (sim_are_peers(work->issuer, end) &&
         (sim_device_fault(SIM_HANG_ALL, work->issuer) || sim_device_fault(SIM_HANG_ALL, end))))
        sim_hang();
    if (sim_fault_strikes(SIM_CRASH, work->issuer, end))
        sim_set_sticky_error(cudaErrorIllegalAddress);
    return !sim_is_gpu(work->issuer) || !sim_sticky_error();
}

void sim_work_tempts_driver(const sim_work *work)
{
    if (sim_fault_strikes(SIM_STUCK, work->issuer, far_end(work)))
        sim_block_forever();
    if (sim_fault_strikes(SIM_SEGFAULT, work->issuer, far_end(work))) {
        /* Without a core file, and without a sanitizer's report. */
        setrlimit(RLIMIT_CORE, &(struct rlimit){0});
        signal(SIGSEGV, SIG_DFL);
        raise(SIGSEGV);
    }
}

void sim_work_deliver(const sim_work *work, void (*move)(const sim_work *work))
{
    const int source = work->spans[SIM_SOURCE].owner;
    const sim_span *target = &work->spans[SIM_TARGET];
    const bool direct =
        target->bytes && !sim_escapes_pair_faults(work->engine, source, target->owner);
    sim_fault *loss = sim_pair_fault(SIM_FIRST_TRANSFER_LOST, source, target->owner);
    if (direct &&
        ((loss && loss->occasions++ == 0) || sim_fault_strikes(SIM_DROPS, source, target->owner)))
        return;
    move(work);
    if (direct && sim_fault_strikes(SIM_CORRUPT, source, target->owner))
        target->data[CORRUPT_OFFSET % sim_clamp(target->bytes)] ^= CORRUPT_BIT;
}
