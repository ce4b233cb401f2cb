/* The checks that cells earn: `data`, `speed` and `atomics`. A check passes on a cell that shows
 * it, and is untested for any planned cell that should have shown it and did not. */
#include "analysis/rules/rules.h"

#include "analysis/verdict/policy.h"
#include "core/base.h"
#include "record/cell_gpu.h"

#include <stdlib.h>
#include <string.h>

typedef struct {
    const p2pb_rule_context *context;
    p2pb_gpu_checks *rows[P2PB_MAX_DEVICES]; /* NULL for a device that is not a chosen GPU */
    bool impaired[P2PB_MAX_DEVICES];         /* the reason why its pairs lack figures */
    bool *verified;                          /* for each ordered pair: some data arrived intact */
    bool reached_host[P2PB_MAX_DEVICES];     /* a copy with some host node did */
    bool has_rate[P2PB_MAX_DEVICES];
    bool lost_rate[P2PB_MAX_DEVICES];
    bool shrunk[P2PB_MAX_DEVICES];
    bool any_slow;
    bool behind[P2PB_MAX_DEVICES];        /* its siblings, by what would fail a local copy */
    bool local_is_lone[P2PB_MAX_DEVICES]; /* its local copy has no sibling */
} cell_checks;

/* Whether a skipped cell could not exist on this hardware. Nothing is then left untested. */
static bool does_not_apply(const p2pb_cell *cell)
{
    return cell->status == P2PB_CELL_SKIPPED &&
           (cell->reason == P2PB_REASON_NO_PEER_ACCESS ||
            cell->reason == P2PB_REASON_NO_NATIVE_ATOMICS ||
            cell->reason == P2PB_REASON_UNSUPPORTED || cell->reason == P2PB_REASON_NOT_IN_LOG);
}

/* The check of one end of a cell; NULL if that is no chosen GPU. */
static p2pb_check *check_at(const cell_checks *state, int end, p2pb_check_kind kind)
{
    return end != P2PB_ALL && state->rows[end] ? &state->rows[end]->checks[kind] : NULL;
}

static void pass(const cell_checks *state, const p2pb_cell *cell, p2pb_check_kind kind,
                 const char *reason)
{
    p2pb_check_report(check_at(state, cell->source, kind), P2PB_CHECK_PASSED, "%s", reason);
    p2pb_check_report(check_at(state, cell->target, kind), P2PB_CHECK_PASSED, "%s", reason);
}

/* What a pair lacks because of one impaired GPU does not count against the other. */
static void leave_untested(const cell_checks *state, const p2pb_cell *cell, p2pb_check_kind kind,
                           bool essential, const char *reason)
{
    const int ends[] = {cell->source, cell->target};
    const bool one_is_impaired = p2pb_cell_has_end(cell, state->impaired);
    for (size_t i = 0; i < COUNT_OF(ends); i++) {
        p2pb_check *check = check_at(state, ends[i], kind);
        if (!check || (one_is_impaired && !state->impaired[ends[i]]))
            continue;
        p2pb_check_report(check, P2PB_CHECK_UNTESTED, "%s", reason);
        check->essential |= essential;
    }
}

static bool *verified_between(const cell_checks *state, const p2pb_cell *cell)
{
    return &state->verified[cell->source * state->context->run->device_count + cell->target];
}

static bool is_rate(const p2pb_cell *cell)
{
    return cell->benchmark->unit == P2PB_UNIT_GBPS && !cell->sweep;
}

/* A finding about a link explains the slow cells of its GPU, but does not make them good. */
static void mark_slow(const cell_checks *state, int end)
{
    p2pb_check *check = check_at(state, end, P2PB_CHECK_SPEED);
    if (!check || check->state != P2PB_CHECK_PASSED || !state->context->at_fault[end])
        return;
    check->warned = true;
    TEXT_SET(check->reason, "some copies are slow, which a finding about this GPU explains");
}

/* A GPU whose local copy has lost its siblings shows a loss only on paths with wider limits. */
static void note_copy(cell_checks *state, const p2pb_cell_facts *facts)
{
    const int gpu = p2pb_cell_gpu(state->context->run, facts->cell);
    const double failing_share = p2pb_thresholds.siblings.between_gpus[P2PB_CLASS_LOCAL].fail;
    state->shrunk[gpu] |= facts->shrunk;
    if (!facts->shrunk) {
        state->behind[gpu] |= facts->cell->value < failing_share * facts->siblings_best;
        state->local_is_lone[gpu] |= facts->ends == P2PB_ENDS_LOCAL && facts->siblings_best == 0;
    }
    state->any_slow |=
        facts->alarm >= P2PB_ALARM_WARN || (state->behind[gpu] && state->local_is_lone[gpu]);
}

static void note_measured(cell_checks *state, const p2pb_cell_facts *facts)
{
    const p2pb_rule_context *context = state->context;
    const p2pb_cell *cell = facts->cell;
    if (p2pb_pattern_of(cell->benchmark)->atomic)
        pass(state, cell, P2PB_CHECK_ATOMICS, "no update was lost where the driver promises none");
    if (cell->verified) {
        pass(state, cell, P2PB_CHECK_DATA, "data arrived intact on every chosen path");
        if (!p2pb_is_sum(cell->benchmark))
            *verified_between(state, cell) = true;
        if (facts->ends == P2PB_ENDS_GPU_AND_HOST && is_rate(cell))
            state->reached_host[p2pb_cell_gpu(context->run, cell)] = true;
    } else if (cell->benchmark->unit == P2PB_UNIT_GBPS) {
        leave_untested(state, cell, P2PB_CHECK_DATA, context->run->origin != P2PB_IMPORTED,
                       "it was never checked; p2pbench run checks it");
    }
    if (!is_rate(cell))
        return;
    p2pb_mark_ends(cell, state->has_rate);

    const bool in_range = facts->estimate.value > 0 && cell->value >= facts->estimate.low;
    /* A local copy needs the most memory, and crosses no link. */
    const bool too_small = facts->shrunk && !(facts->ends == P2PB_ENDS_LOCAL && in_range);
    if (p2pb_cell_has_end(cell, context->busy))
        leave_untested(state, cell, P2PB_CHECK_SPEED, false,
                       "another process used the GPU; run again when it is idle");
    else if (facts->decisive && too_small)
        leave_untested(
            state, cell, P2PB_CHECK_SPEED, false,
            "copies were shrunk to fit free memory, which hides a small loss; free 2 GiB");
    else if (facts->decisive && facts->misplaced && !in_range)
        leave_untested(state, cell, P2PB_CHECK_SPEED, false,
                       "host memory could not be kept on its NUMA node; allow that node's CPUs and "
                       "memory, or CAP_SYS_NICE");
    else if (facts->estimate.value > 0 || facts->given > 0)
        pass(state, cell, P2PB_CHECK_SPEED, "its copies met their references");
    else if (facts->decisive)
        leave_untested(state, cell, P2PB_CHECK_SPEED, false,
                       "some copies have no estimate; give figures with --estimates");
    if (facts->decisive && facts->ends != P2PB_ENDS_HOSTS)
        note_copy(state, facts);
    if (facts->alarm >= P2PB_ALARM_WARN) {
        mark_slow(state, cell->source);
        mark_slow(state, cell->target);
    }
}

static void note_unmeasured(cell_checks *state, const p2pb_cell *cell)
{
    const char *reason = cell->note[0] ? cell->note : "the run did not reach it";
    if (p2pb_cell_lost_updates(cell)) {
        pass(state, cell, P2PB_CHECK_ATOMICS, "it was tested");
        return;
    }
    leave_untested(state, cell,
                   p2pb_pattern_of(cell->benchmark)->atomic ? P2PB_CHECK_ATOMICS : P2PB_CHECK_SPEED,
                   false, reason);
    /* A node that cannot be given memory is behind the same link of the GPU as any other. */
    const int gpu = p2pb_cell_gpu(state->context->run, cell);
    const bool link_is_proved =
        cell->reason == P2PB_REASON_UNPLACED && gpu != P2PB_NO_DEVICE && state->reached_host[gpu];
    if (!p2pb_is_sum(cell->benchmark) && !*verified_between(state, cell) && !link_is_proved)
        leave_untested(state, cell, P2PB_CHECK_DATA, true, reason);
    if (is_rate(cell))
        p2pb_mark_ends(cell, state->lost_rate);
}

static bool is_silent(const p2pb_check *check)
{
    return check->state == P2PB_CHECK_UNTESTED && !check->reason[0];
}

/* Settles the checks that no cell has spoken for. */
static void settle(const cell_checks *state, int gpu)
{
    const p2pb_run *run = state->context->run;
    p2pb_check *checks = state->rows[gpu]->checks;
    p2pb_check *data = &checks[P2PB_CHECK_DATA];
    p2pb_check *speed = &checks[P2PB_CHECK_SPEED];
    if (is_silent(data) && run->origin == P2PB_IMPORTED) {
        p2pb_check_report(data, P2PB_CHECK_NOT_APPLICABLE, "not in this log");
    } else if (is_silent(data)) {
        const char *message = run->devices[gpu].status_message;
        p2pb_check_report(data, P2PB_CHECK_UNTESTED, "%s",
                          message[0] ? message : "none of the chosen benchmarks ran on it");
        data->essential = true;
    }
    if (is_silent(speed) && state->has_rate[gpu])
        p2pb_check_report(speed, P2PB_CHECK_UNTESTED,
                          "no figure of it has an estimate; add copy.ce.write");
    else if (is_silent(speed))
        p2pb_check_report(speed, P2PB_CHECK_NOT_APPLICABLE, "no bandwidth in this run");
    /* A shrunk copy is no sibling, so the loss of a slow one may be greater than it shows. */
    const bool hides_a_loss = state->any_slow && state->shrunk[gpu] && state->impaired[gpu];
    if (hides_a_loss)
        p2pb_check_report(speed, P2PB_CHECK_UNTESTED,
                          "too little free memory to tell how slow another copy is; free 2 GiB");
    speed->essential = speed->state == P2PB_CHECK_UNTESTED &&
                       (hides_a_loss || (state->lost_rate[gpu] && !state->has_rate[gpu]));
    if (is_silent(&checks[P2PB_CHECK_ATOMICS]))
        p2pb_check_report(&checks[P2PB_CHECK_ATOMICS], P2PB_CHECK_NOT_APPLICABLE,
                          "no atomics in this run");
}

int p2pb_check_cells(p2pb_rule_context *context)
{
    const p2pb_run *run = context->run;
    const size_t pairs = (size_t)run->device_count * (size_t)run->device_count;
    cell_checks state = {.context = context,
                         .verified = p2pb_allocate(pairs, sizeof(bool), context->error)};
    if (!state.verified)
        return -1;
    for (int gpu = 0; gpu < run->gpu_count; gpu++) {
        const p2pb_device *device = &run->devices[gpu];
        state.rows[gpu] = p2pb_checks_of(context->verdict, device->label);
        state.impaired[gpu] = context->at_fault[gpu] || context->busy[gpu] ||
                              !context->attempted[gpu] ||
                              p2pb_property_get(&device->properties, "buffer_limit");
    }
    for (size_t i = 0; i < context->count; i++)
        if (run->cells[i].status == P2PB_CELL_OK && p2pb_cell_proves_pair(&run->cells[i]))
            note_measured(&state, &context->cells[i]);
    for (const p2pb_cell *cell = run->cells; cell < run->cells + run->cell_count; cell++)
        if (cell->status != P2PB_CELL_OK && p2pb_cell_proves_pair(cell) && !does_not_apply(cell))
            note_unmeasured(&state, cell);
    for (int gpu = 0; gpu < run->gpu_count; gpu++)
        if (state.rows[gpu])
            settle(&state, gpu);
    free(state.verified);
    return 0;
}

/* One clause for all the checks, on any GPUs, that are untested for the same reason as `first`. */
static void describe_reason(const p2pb_rule_context *context, const p2pb_check *first,
                            bool (*told)[P2PB_CHECK_COUNT])
{
    const p2pb_run *run = context->run;
    bool gpus[P2PB_MAX_DEVICES] = {false};
    bool kinds[P2PB_CHECK_COUNT] = {false};
    int kind_count = 0;
    for (int gpu = 0; gpu < run->gpu_count; gpu++)
        for (p2pb_check_kind kind = 0; kind < P2PB_CHECK_COUNT; kind++) {
            const p2pb_check *check = p2pb_check_of(context, gpu, kind);
            if (!check || check->state != P2PB_CHECK_UNTESTED ||
                strcmp(check->reason, first->reason) != 0)
                continue;
            kind_count += !kinds[kind];
            told[gpu][kind] = gpus[gpu] = kinds[kind] = true;
        }
    char names[256] = "";
    for (int kind = 0, index = 0; kind < P2PB_CHECK_COUNT; kind++)
        if (kinds[kind])
            TEXT_APPEND(names, "%s%s", p2pb_list_separator(index++, kind_count),
                        p2pb_check_name((p2pb_check_kind)kind));
    TEXT_APPEND(names, " of ");
    p2pb_append_labels(names, sizeof names, run, gpus, P2PB_LABELS_COMPACT);
    p2pb_verdict_add_untested(context->verdict, "%s (%s)", names,
                              first->reason[0] ? first->reason : "nothing examined it");
}

void p2pb_describe_untested_checks(const p2pb_rule_context *context)
{
    bool told[P2PB_MAX_DEVICES][P2PB_CHECK_COUNT] = {{false}};
    for (p2pb_check_kind kind = 0; kind < P2PB_CHECK_COUNT; kind++)
        for (int gpu = 0; gpu < context->run->gpu_count; gpu++) {
            const p2pb_check *check = p2pb_check_of(context, gpu, kind);
            if (check && check->state == P2PB_CHECK_UNTESTED && !told[gpu][kind])
                describe_reason(context, check, told);
        }
}
