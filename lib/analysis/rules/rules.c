/* Applying a rule to the cells. */
#include "analysis/rules/rules.h"

#include "core/base.h"
#include "record/trays.h"

#include <math.h>
#include <stdlib.h>

p2pb_check *p2pb_check_of(const p2pb_rule_context *context, int device, p2pb_check_kind kind)
{
    p2pb_gpu_checks *row =
        p2pb_is_gpu(context->run, device)
            ? p2pb_checks_of(context->verdict, context->run->devices[device].label)
            : NULL;
    return row ? &row->checks[kind] : NULL;
}

bool p2pb_cell_has_end(const p2pb_cell *cell, const bool *marked)
{
    return (cell->source != P2PB_ALL && marked[cell->source]) ||
           (cell->target != P2PB_ALL && marked[cell->target]);
}

p2pb_alarm p2pb_weigh_speed(const p2pb_rule_context *context, const p2pb_cell_facts *facts,
                            double reference, p2pb_limits limits)
{
    if (reference <= 0 || limits.warn == 0 || p2pb_cell_has_end(facts->cell, context->busy))
        return P2PB_ALARM_UNJUDGED;
    const p2pb_cell *cell = facts->cell;
    const double slack = context->run->tool.few_samples ? p2pb_thresholds.few_samples_share : 1;
    const double ratio = p2pb_ratio(cell->benchmark, cell->value, reference) / slack;
    if (ratio < limits.fail)
        return P2PB_ALARM_FAIL;
    return ratio < limits.warn ? P2PB_ALARM_WARN : P2PB_ALARM_NONE;
}

static bool is_named(const p2pb_culprit *culprit, int device)
{
    return device != P2PB_ALL && culprit->named[device];
}

static bool covers(const p2pb_culprit *culprit, const p2pb_cell_facts *facts)
{
    const p2pb_cell *cell = facts->cell;
    const int ends = is_named(culprit, cell->source) + is_named(culprit, cell->target);
    if (p2pb_is_concurrent(cell->benchmark))
        return true;
    if (culprit->kind == P2PB_BLAME_CLASS)
        return culprit->classes[facts->cell_class];
    return culprit->kind == P2PB_BLAME_PAIR ? ends == 2 && cell->source != cell->target : ends > 0;
}

void p2pb_mark_explained(p2pb_rule_context *context, const p2pb_culprit *culprit, unsigned media,
                         p2pb_alarm alarm)
{
    for (size_t i = 0; i < context->count; i++) {
        p2pb_cell_facts *facts = &context->cells[i];
        if (facts->explained < alarm && (facts->media & media) && covers(culprit, facts))
            facts->explained = alarm;
    }
}

/* What belongs to the judged cell of the same index. */
typedef struct {
    const p2pb_cell_facts *facts;
    p2pb_alarm alarm;
    bool explained; /* by an earlier rule, so it is evidence but no reason for a finding */
} origin;

static size_t collect(p2pb_rule_context *context, const p2pb_rule *rule, origin *origins)
{
    size_t count = 0;
    for (size_t i = 0; i < context->count; i++) {
        p2pb_cell_facts *facts = &context->cells[i];
        if (!p2pb_cell_was_tried(facts->cell))
            continue;
        p2pb_judged_cell judged = {.cell = facts->cell, .value = facts->cell->value, .ratio = 1};
        const p2pb_alarm alarm = rule->weigh(context, facts, &judged);
        const bool of_slowness = rule->reference_name && rule->code != P2PB_CODE_IMPLAUSIBLE;
        if (of_slowness && alarm > facts->alarm)
            facts->alarm = alarm;
        /* A dropped GPU has few failures, so each counts, even one with a faulty partner. */
        const bool explained =
            alarm <= facts->explained && !(rule->allows_for_slow_parts && alarm == P2PB_ALARM_FAIL);
        const bool failed = alarm == P2PB_ALARM_FAIL && p2pb_is_failure(facts->cell->status);
        if ((explained && !failed) ||
            (of_slowness && p2pb_cell_has_end(facts->cell, context->throttled)))
            continue;
        judged.suspect = alarm >= P2PB_ALARM_WARN;
        if (judged.suspect && rule->reference_name)
            judged.ratio = p2pb_ratio(facts->cell->benchmark, judged.value, judged.reference);
        context->judged[count] = judged;
        origins[count++] = (origin){facts, alarm, explained};
    }
    return count;
}

/* Devices of a host that are off by as much in the same way probably share a switch, a riser or a
 * setting. A culprit that was joined to another is left without cells. */
static void join_alike(const p2pb_run *run, p2pb_culprits *culprits, p2pb_judged_cell *judged,
                       size_t count)
{
    for (size_t later = 1; later < culprits->count; later++) {
        p2pb_culprit *joining = &culprits->items[later];
        for (size_t first = 0; first < later && joining->cell_count > 0; first++) {
            p2pb_culprit *joined = &culprits->items[first];
            if (joined->kind != P2PB_BLAME_DEVICE || joining->kind != P2PB_BLAME_DEVICE ||
                joined->cell_count == 0 || !p2pb_same_host(run, joined->device, joining->device) ||
                joined->example->cell->benchmark != joining->example->cell->benchmark ||
                !(fabs(joining->example->ratio / joined->example->ratio - 1) <=
                  p2pb_thresholds.blame.alike))
                continue;
            for (int device = 0; device < run->device_count; device++)
                joined->named[device] |= joining->named[device];
            joined->cell_count += joining->cell_count;
            joining->cell_count = 0;
            for (size_t i = 0; i < count; i++)
                if (judged[i].culprit == (int)later)
                    judged[i].culprit = (int)first;
        }
    }
}

static int report(p2pb_rule_context *context, const p2pb_rule *rule, const p2pb_culprit *culprit,
                  int index, const origin *origins, size_t count)
{
    p2pb_alarm alarm = P2PB_ALARM_WARN;
    bool is_new = false;
    unsigned media = culprit->kind == P2PB_BLAME_DEVICE ? P2PB_BY_ANY : 0;
    for (size_t i = 0; i < count; i++) {
        if (context->judged[i].culprit != index || origins[i].explained)
            continue;
        is_new = true;
        media |= origins[i].facts->media;
        if (origins[i].alarm > alarm)
            alarm = origins[i].alarm;
    }
    if (!is_new)
        return 0;
    const bool slow_device =
        rule->code == P2PB_CODE_SLOW_PAIR && culprit->kind == P2PB_BLAME_DEVICE;
    p2pb_finding *finding = p2pb_verdict_add_culprit(
        context->verdict, slow_device ? P2PB_CODE_SLOW_DEVICE : rule->code, context->run, culprit,
        rule->predicate, rule->reference_name, context->error);
    if (!finding)
        return -1;
    if (rule->informs_only) {
        finding->severity = P2PB_SEVERITY_INFO;
        return 0;
    }
    finding->severity = alarm == P2PB_ALARM_FAIL ? P2PB_SEVERITY_FAIL : P2PB_SEVERITY_WARN;
    if (rule->code != P2PB_CODE_IMPLAUSIBLE)
        p2pb_add_causes(context, finding, culprit->named,
                        origins[culprit->example - context->judged].facts);
    for (int device = 0; device < context->run->device_count; device++)
        context->at_fault[device] |= culprit->kind == P2PB_BLAME_DEVICE &&
                                     alarm == P2PB_ALARM_FAIL && culprit->named[device];
    p2pb_mark_explained(context, culprit, media, alarm);
    return 0;
}

static int apply_rule(p2pb_rule_context *context, const p2pb_rule *rule, origin *origins)
{
    const size_t count = collect(context, rule, origins);
    p2pb_culprits culprits;
    if (p2pb_blame(context->run, context->judged, count, &culprits, context->error) != 0)
        return -1;
    if (rule->reference_name)
        join_alike(context->run, &culprits, context->judged, count);
    int result = 0;
    for (size_t i = 0; result == 0 && i < culprits.count; i++)
        if (culprits.items[i].cell_count > 0)
            result = report(context, rule, &culprits.items[i], (int)i, origins, count);
    free(culprits.items);
    return result;
}

int p2pb_apply_rules(p2pb_rule_context *context, const p2pb_rule *rules, size_t count)
{
    origin *origins = p2pb_allocate(context->count, sizeof *origins, context->error);
    int result = origins ? 0 : -1;
    for (size_t i = 0; result == 0 && i < count; i++)
        result = apply_rule(context, &rules[i], origins);
    free(origins);
    return result;
}
