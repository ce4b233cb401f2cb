/* Running a check over the cells. */
#include "analysis/inspection.h"

#include "core/base.h"

#include <math.h>
#include <stdlib.h>

/* p2pBandwidthLatencyTest takes five samples on cold clocks; healthy cells differ by 8%. */
static const double SAMPLE_SLACK = 0.92;
static const double ALIKE = 0.05; /* devices whose ratios are this close share a finding */

p2pb_alarm p2pb_weigh_speed(const p2pb_inspection *inspection, const p2pb_subject *subject,
                            double reference, p2pb_tolerance tolerance)
{
    if (reference <= 0 || tolerance.warn == 0)
        return P2PB_ALARM_UNJUDGED;
    const p2pb_cell *cell = subject->cell;
    const double slack = inspection->from_sample ? SAMPLE_SLACK : 1;
    const double ratio = p2pb_ratio(cell->benchmark, cell->value, reference) / slack;
    if (ratio < tolerance.fail && !inspection->disturbed && !subject->shrunk)
        return P2PB_ALARM_FAIL;
    return ratio < tolerance.warn ? P2PB_ALARM_WARN : P2PB_ALARM_NONE;
}

static bool is_named(const p2pb_culprit *culprit, int device)
{
    return device != P2PB_ALL && culprit->named[device];
}

static bool covers(const p2pb_culprit *culprit, const p2pb_subject *subject)
{
    const p2pb_cell *cell = subject->cell;
    const int ends = is_named(culprit, cell->source) + is_named(culprit, cell->target);
    if (p2pb_is_concurrent(cell->benchmark))
        return true;
    if (culprit->kind == P2PB_BLAME_CLASS)
        return culprit->kinds[subject->kind];
    return culprit->kind == P2PB_BLAME_PAIR ? ends == 2 && cell->source != cell->target : ends > 0;
}

void p2pb_excuse(p2pb_inspection *inspection, const p2pb_culprit *culprit, unsigned media,
                 p2pb_alarm alarm)
{
    for (size_t i = 0; i < inspection->count; i++) {
        p2pb_subject *subject = &inspection->subjects[i];
        if (subject->excused < alarm && (subject->media & media) && covers(culprit, subject))
            subject->excused = alarm;
    }
}

/* A piece of evidence, and where it came from. */
typedef struct {
    const p2pb_subject *subject;
    p2pb_alarm alarm;
} origin;

static size_t collect(p2pb_inspection *inspection, const p2pb_check *check, origin *origins)
{
    size_t count = 0;
    for (size_t i = 0; i < inspection->count; i++) {
        p2pb_subject *subject = &inspection->subjects[i];
        p2pb_trial trial = {
            .inspection = inspection, .subject = subject, .value = subject->cell->value};
        const p2pb_alarm alarm = check->weigh(&trial);
        if (check->reference_name && alarm > subject->alarm)
            subject->alarm = alarm;
        if (alarm <= subject->excused)
            continue;
        const bool suspect = alarm >= P2PB_ALARM_WARN;
        inspection->evidence[count] = (p2pb_evidence){
            .cell = subject->cell,
            .value = trial.value,
            .reference = trial.reference,
            .ratio = suspect && check->reference_name
                         ? p2pb_ratio(subject->cell->benchmark, trial.value, trial.reference)
                         : 1,
            .suspect = suspect};
        origins[count++] = (origin){subject, alarm};
    }
    return count;
}

/* Devices that are off by as much in the same way probably share a switch, a riser or a setting.
 * A culprit that was joined to another is left without cells. */
static void join_alike(p2pb_culprits *culprits, p2pb_evidence *evidence, size_t count)
{
    for (size_t later = 1; later < culprits->count; later++) {
        p2pb_culprit *joining = &culprits->items[later];
        for (size_t first = 0; first < later && joining->cell_count > 0; first++) {
            p2pb_culprit *joined = &culprits->items[first];
            if (joined->kind != P2PB_BLAME_DEVICE || joining->kind != P2PB_BLAME_DEVICE ||
                joined->cell_count == 0 ||
                joined->example->cell->benchmark != joining->example->cell->benchmark ||
                !(fabs(joining->example->ratio / joined->example->ratio - 1) <= ALIKE))
                continue;
            joined->named[joining->device] = true;
            joined->cell_count += joining->cell_count;
            joining->cell_count = 0;
            for (size_t i = 0; i < count; i++)
                if (evidence[i].culprit == (int)later)
                    evidence[i].culprit = (int)first;
        }
    }
}

static int report(p2pb_inspection *inspection, const p2pb_check *check, const p2pb_culprit *culprit,
                  int index, const origin *origins, size_t count)
{
    p2pb_alarm alarm = P2PB_ALARM_WARN;
    unsigned media = culprit->kind == P2PB_BLAME_DEVICE ? P2PB_BY_ANY : 0;
    for (size_t i = 0; i < count; i++) {
        if (inspection->evidence[i].culprit != index)
            continue;
        media |= origins[i].subject->media;
        if (origins[i].alarm > alarm)
            alarm = origins[i].alarm;
    }
    const bool slow_device =
        check->code == P2PB_CODE_SLOW_PAIR && culprit->kind == P2PB_BLAME_DEVICE;
    p2pb_finding *finding = p2pb_verdict_add_culprit(
        inspection->verdict, slow_device ? P2PB_CODE_SLOW_DEVICE : check->code, inspection->run,
        culprit, check->predicate, check->reference_name, inspection->error);
    if (!finding)
        return -1;
    if (check->harmless) {
        finding->severity = P2PB_SEVERITY_INFO;
        return 0;
    }
    finding->severity = alarm == P2PB_ALARM_FAIL ? P2PB_SEVERITY_FAIL : P2PB_SEVERITY_WARN;
    if (check->code != P2PB_CODE_IMPLAUSIBLE)
        p2pb_add_causes(inspection, finding, culprit->named,
                        origins[culprit->example - inspection->evidence].subject);
    p2pb_excuse(inspection, culprit, media, alarm);
    return 0;
}

static int run_check(p2pb_inspection *inspection, const p2pb_check *check, origin *origins)
{
    const size_t count = collect(inspection, check, origins);
    p2pb_culprits culprits;
    if (p2pb_blame(inspection->run, inspection->evidence, count, &culprits, inspection->error) != 0)
        return -1;
    if (check->reference_name)
        join_alike(&culprits, inspection->evidence, count);
    int result = 0;
    for (size_t i = 0; result == 0 && i < culprits.count; i++)
        if (culprits.items[i].cell_count > 0)
            result = report(inspection, check, &culprits.items[i], (int)i, origins, count);
    free(culprits.items);
    return result;
}

int p2pb_run_checks(p2pb_inspection *inspection, const p2pb_check *checks, size_t count)
{
    origin *origins = p2pb_allocate(inspection->count, sizeof *origins, inspection->error);
    int result = origins ? 0 : -1;
    for (size_t i = 0; result == 0 && i < count; i++)
        result = run_check(inspection, &checks[i], origins);
    free(origins);
    return result;
}
