/* Cells and runs that did not work, and figures that cannot be true. */
#include "analysis/inspection.h"

#include "core/base.h"

#include <string.h>

static const double PEAK_MARGIN = 1.03; /* for the timer's resolution */

static p2pb_alarm weigh_status(const p2pb_subject *subject, p2pb_cell_status status)
{
    return subject->cell->status == status         ? P2PB_ALARM_FAIL
           : subject->cell->status == P2PB_CELL_OK ? P2PB_ALARM_NONE
                                                   : P2PB_ALARM_UNJUDGED;
}

static p2pb_alarm weigh_corrupt(p2pb_trial *trial)
{
    return p2pb_cell_lost_updates(trial->subject->cell)
               ? P2PB_ALARM_UNJUDGED
               : weigh_status(trial->subject, P2PB_CELL_CORRUPT);
}

static p2pb_alarm weigh_timeout(p2pb_trial *trial)
{
    return weigh_status(trial->subject, P2PB_CELL_TIMEOUT);
}

static p2pb_alarm weigh_error(p2pb_trial *trial)
{
    return weigh_status(trial->subject, P2PB_CELL_ERROR);
}

static p2pb_alarm weigh_atomics(const p2pb_cell *cell, p2pb_alarm loss)
{
    if (cell->benchmark->pattern < P2PB_PATTERN_ATOMIC_EXACT)
        return P2PB_ALARM_UNJUDGED;
    return p2pb_cell_lost_updates(cell) ? loss : P2PB_ALARM_NONE;
}

static p2pb_alarm weigh_native_atomics(p2pb_trial *trial)
{
    const p2pb_subject *subject = trial->subject;
    const bool native = subject->media == P2PB_BY_MEMORY ||
                        (subject->path && subject->path->native_atomics == P2PB_YES);
    return native ? weigh_atomics(subject->cell, P2PB_ALARM_FAIL) : P2PB_ALARM_UNJUDGED;
}

static p2pb_alarm weigh_other_atomics(p2pb_trial *trial)
{
    return weigh_atomics(trial->subject->cell, P2PB_ALARM_WARN);
}

/* Being under the limit says nothing for a cell, so it stays unjudged. */
static p2pb_alarm weigh_peak(p2pb_trial *trial)
{
    trial->reference = trial->subject->estimate.peak;
    return trial->reference > 0 && trial->value > trial->reference * PEAK_MARGIN
               ? P2PB_ALARM_FAIL
               : P2PB_ALARM_UNJUDGED;
}

static const p2pb_check checks[] = {
    {.code = P2PB_CODE_CORRUPT_DATA, .weigh = weigh_corrupt, .predicate = "corrupts data"},
    {.code = P2PB_CODE_HANG, .weigh = weigh_timeout, .predicate = "hangs"},
    {.code = P2PB_CODE_CUDA_ERROR, .weigh = weigh_error, .predicate = "fails with an error"},
    {.code = P2PB_CODE_LOST_UPDATES,
     .weigh = weigh_native_atomics,
     .predicate = "loses or reorders atomic updates"},
    {.code = P2PB_CODE_LOST_UPDATES,
     .weigh = weigh_other_atomics,
     .predicate = "has no working atomics, and the driver promises none",
     .harmless = true},
    {.code = P2PB_CODE_IMPLAUSIBLE,
     .weigh = weigh_peak,
     .predicate = "is faster than it can be",
     .reference_name = "at the physical limit"},
};

/* A run or a log that broke off at an error which no cell holds. */
static int check_abort(p2pb_inspection *inspection)
{
    const p2pb_run *run = inspection->run;
    p2pb_verdict *verdict = inspection->verdict;
    if (run->abort_status < P2PB_CELL_CORRUPT)
        return 0;
    const p2pb_code code = run->abort_status == P2PB_CELL_CORRUPT   ? P2PB_CODE_CORRUPT_DATA
                           : run->abort_status == P2PB_CELL_TIMEOUT ? P2PB_CODE_HANG
                                                                    : P2PB_CODE_CUDA_ERROR;
    for (size_t i = 0; i < verdict->finding_count; i++)
        if (strcmp(verdict->findings[i].code, p2pb_code_name(code)) == 0)
            return 0;
    return p2pb_verdict_add(verdict, code, inspection->error, "the %s broke off: %s",
                            run->origin == P2PB_IMPORTED ? "log" : "run", run->abort_message)
               ? 0
               : -1;
}

int p2pb_check_failures(p2pb_inspection *inspection)
{
    return p2pb_run_checks(inspection, checks, COUNT_OF(checks)) == 0 ? check_abort(inspection)
                                                                      : -1;
}
