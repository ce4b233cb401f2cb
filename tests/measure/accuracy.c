/* On the simulated nodes, with noise and cold clocks, cells recover what was described. */
#include "core/base.h"
#include "nodes.h"
#include "sim/costs.h"
#include "sim/launches.h"
#include "sim/routes.h"

#include <criterion/criterion.h>
#include <cuda_runtime_api.h>
#include <math.h>
#include <stdlib.h>

static const sim_engine described_engines[P2PB_ENGINE_COUNT] = {
    [P2PB_ENGINE_CE] = SIM_CE,    [P2PB_ENGINE_SM] = SIM_SM,         [P2PB_ENGINE_TMA] = SIM_TMA,
    [P2PB_ENGINE_GRAPH] = SIM_CE, [P2PB_ENGINE_STAGED] = SIM_STAGED, [P2PB_ENGINE_CPU] = SIM_CPU,
};

/* 0 where the description gives no single figure for the cell. */
static double described(const p2pb_cell *cell)
{
    const p2pb_benchmark *benchmark = cell->benchmark;
    const sim_engine engine = described_engines[benchmark->engine];
    const int issuer = benchmark->operation == P2PB_READ ? cell->target : cell->source;
    switch (benchmark->pattern) {
    case P2PB_PATTERN_COPY:
        return 1 /
               (1 / sim_described_gbps(engine, cell->source, cell->target, issuer) +
                sim_handover_ns(engine, cell->source, cell->target, issuer) / (double)cell->bytes);
    case P2PB_PATTERN_LOCAL:
        return 2 * sim_described_gbps(engine, issuer, issuer, issuer);
    case P2PB_PATTERN_LATENCY_BULK:
        return sim_described_load_ns(cell->source, cell->target) + SIM_BULK_LOAD_NS;
    case P2PB_PATTERN_LATENCY_LOAD:
    case P2PB_PATTERN_ATOMIC_LATENCY:
        return sim_described_load_ns(cell->source, cell->target);
    case P2PB_PATTERN_ATOMIC_RATE:
        return sim_described_atomic_mops(cell->source, cell->target);
    case P2PB_PATTERN_LATENCY_PINGPONG:
        return sim_described_pingpong_ns(cell->source, cell->target);
    case P2PB_PATTERN_LATENCY_COPY:
        if (benchmark->engine == P2PB_ENGINE_BATCH)
            return SIM_BATCH_COPY_SHARE * sim_described_copy_ns(SIM_CE, cell->source, cell->target);
        return benchmark->engine == P2PB_ENGINE_GRAPH
                   ? 0
                   : sim_described_copy_ns(engine, cell->source, cell->target);
    default:
        return 0;
    }
}

/* Returns the simulated seconds after set-up. */
static double expect_accurate(const char *node, p2pb_plan_options options)
{
    p2pb_run *run = measure_node(node, NULL, options);
    int compared = 0;
    for (const p2pb_cell *cell = run->cells; cell < run->cells + run->cell_count; cell++) {
        if (cell->status == P2PB_CELL_SKIPPED || cell->sweep)
            continue;
        const double expected = described(cell);
        compared += expected > 0;
        if (cell->status != P2PB_CELL_OK || !cell->verified ||
            (expected > 0 && fabs(cell->value / expected - 1) > 0.01))
            cr_expect_fail("%s: %s %s -> %s is %g, not %g (%s)", node, cell->benchmark->name,
                           p2pb_run_label(run, cell->source), p2pb_run_label(run, cell->target),
                           cell->value, expected, cell->note);
    }
    cr_expect_gt(compared, 4 * run->gpu_count);
    const double seconds = run->measure_seconds;
    p2pb_run_destroy(run);
    return seconds;
}

Test(accuracy, every_node_within_one_percent)
{
    static const char *const nodes[] = {
        "dgx1-v100.json",  "pcie-2socket.json", "pcie-10gpu.json",   "geforce-no-p2p.json",
        "gh200.json",      "asymmetric.json",   "mixed-models.json", "single-h100.json",
        "rtx5090-x2.json", "hgx-b200.json",     "gb200-tray.json",
    };
    for (size_t i = 0; i < COUNT_OF(nodes); i++)
        expect_accurate(nodes[i], (p2pb_plan_options){.profile = P2PB_STANDARD});
}

/* Simulated time is computed, not taken, so these do not depend on the machine's load. */
Test(accuracy, standard_on_eight_h100_within_its_budgets)
{
    cr_expect_leq(expect_accurate("hgx-h100.json", (p2pb_plan_options){.profile = P2PB_STANDARD}),
                  3);
    cr_expect_leq(sim_peak_gpu_bytes(), (uint64_t)2 << 30);
    cr_expect_leq(sim_peak_pinned_bytes(), (uint64_t)4 << 30);
}

Test(accuracy, standard_on_sixteen_v100_within_its_budget)
{
    cr_expect_leq(expect_accurate("dgx2-v100.json", (p2pb_plan_options){.profile = P2PB_STANDARD}),
                  12);
}

Test(accuracy, quick_on_eight_h100_within_its_budget)
{
    cr_expect_leq(expect_accurate("hgx-h100.json", (p2pb_plan_options){.profile = P2PB_QUICK}),
                  0.7);
}

Test(accuracy, gpus_that_cool_while_others_are_measured_are_woken_again)
{
    const uint64_t long_copy = (uint64_t)16 << 30;
    expect_accurate(
        "hgx-h100.json",
        (p2pb_plan_options){.benchmarks = "copy.ce", .sizes = &long_copy, .size_count = 1});
}

Test(accuracy, a_path_with_crawling_atomics_costs_little_time)
{
    const char *node = "{\"base\":\"single-h100\",\"links\":{\"host\":{\"atomic_mops\":2}}}";
    p2pb_run *run =
        measure_node(node, NULL, (p2pb_plan_options){.benchmarks = "atomic.rate.add32"});
    cr_expect_float_eq(p2pb_run_find_cell(run, "atomic.rate.add32", 0, 1)->value, 2, 0.02);
    cr_expect_lt(run->measure_seconds, 0.25);
    p2pb_run_destroy(run);
}

Test(accuracy, senders_that_share_a_copy_engine_never_meet_at_a_receiver)
{
    static const char *const nodes[] = {"hgx-h100", "dgx2-v100"};
    for (size_t i = 0; i < COUNT_OF(nodes); i++) {
        p2pb_run *run =
            measure_node(nodes[i], NULL, (p2pb_plan_options){.benchmarks = "alltoall.ce"});
        const double gbps =
            sim_described_gbps(SIM_CE, 0, 1, 0) * sim_described_duplex(SIM_CE, 0, 1);
        for (const p2pb_cell *cell = run->cells; cell < run->cells + run->cell_count; cell++)
            cr_expect_float_eq(cell->value / gbps, 1,
                               cell->benchmark->operation == P2PB_READ ? 0.08 : 0.03,
                               "%s: %s is %g", nodes[i], cell->benchmark->name, cell->value);
        p2pb_run_destroy(run);
    }
}

Test(accuracy, staged_directions_that_take_turns_each_get_half)
{
    const char *node = "{\"base\":\"hgx-h100\",\"links\":{\"staged\":{\"ce_duplex\":0.5}}}";
    p2pb_run *run = measure_node(
        node, NULL,
        (p2pb_plan_options){.benchmarks = "bidir.staged.write", .devices = "gpu0,gpu1"});
    cr_assert_eq(run->cell_count, 2);
    for (size_t i = 0; i < run->cell_count; i++)
        cr_expect_float_eq(run->cells[i].value / sim_described_gbps(SIM_STAGED, 0, 1, 0), 0.5,
                           0.01);
    p2pb_run_destroy(run);
}

Test(shapes, noise_does_not_choose_among_those_that_tie)
{
    for (int seed = 0; seed < 8; seed++) {
        char text[16];
        TEXT_SET(text, "%d", seed);
        setenv("P2PBENCH_SIM_SEED", text, 1);
        p2pb_run *run = measure_node(
            "hgx-h100", NULL,
            (p2pb_plan_options){.benchmarks = "copy.sm.write", .devices = "gpu0,gpu1"});
        cr_expect_str_eq(p2pb_run_find_cell(run, "copy.sm.write", 0, 1)->note,
                         "8 loads, 2 blocks/SM");
        p2pb_run_destroy(run);
    }
}

Test(shapes, one_that_is_really_faster_wins)
{
    const char *node = "{\"base\":\"hgx-h100\",\"links\":{\"nvlink\":{\"load_ns\":17000}}}";
    p2pb_run *run = measure_node(
        node, NULL, (p2pb_plan_options){.benchmarks = "copy.sm.write", .devices = "gpu0,gpu1"});
    const p2pb_cell *cell = p2pb_run_find_cell(run, "copy.sm.write", 0, 1);
    cr_expect_str_eq(cell->note, "8 loads, 4 blocks/SM");
    cr_expect_float_eq(cell->value / sim_described_gbps(SIM_SM, 0, 1, 0), 1, 0.01);
    p2pb_run_destroy(run);
}

Test(shapes, nvlink_scheduling_is_tried_only_on_nvlink_from_compute_capability_10)
{
    const char *newer = "{\"base\":\"hgx-h100\",\"model\":{\"compute_capability\":100}}";
    const struct {
        const char *node;
        const char *benchmarks;
        const char *devices;
        bool tried;
    } rows[] = {
        {newer, "copy.sm", "gpu0,gpu1", CUDART_VERSION >= 13000},
        {newer, "copy.tma", "gpu0,gpu1", CUDART_VERSION >= 13000},
        {newer, "copy.sm", "gpu0,cpu0", false},
        {"hgx-h100", "copy.sm", "gpu0,gpu1", false},
    };
    for (size_t i = 0; i < COUNT_OF(rows); i++) {
        p2pb_run_destroy(measure_node(
            rows[i].node, NULL,
            (p2pb_plan_options){.benchmarks = rows[i].benchmarks, .devices = rows[i].devices}));
        cr_expect_eq(sim_nvlink_scheduled_launches() > 0, rows[i].tried, "row %zu", i);
    }
}

Test(accuracy, a_cell_has_the_clock_of_the_gpu_that_drove_it)
{
    p2pb_run *run =
        measure_node("hgx-h100", "throttled,gpu1",
                     (p2pb_plan_options){.benchmarks = "copy.sm,latency.load,fanin.sm.write",
                                         .devices = "gpu0,gpu1,gpu2,cpu0"});
    const struct {
        const char *benchmark;
        int source;
        int target;
        int clock_mhz;
    } rows[] = {
        {"copy.sm.write", 0, 1, 1980}, {"copy.sm.read", 0, 1, 1584},
        {"latency.load", 0, 1, 1980},  {"latency.load", 1, 8, 1584},
        {"latency.load", 8, 8, 0},     {"fanin.sm.write", P2PB_ALL, 2, 1584},
    };
    for (size_t i = 0; i < COUNT_OF(rows); i++) {
        const p2pb_cell *cell =
            p2pb_run_find_cell(run, rows[i].benchmark, rows[i].source, rows[i].target);
        cr_expect_leq(abs(cell->clock_mhz - rows[i].clock_mhz), rows[i].clock_mhz / 200,
                      "row %zu: %d", i, cell->clock_mhz);
    }
    p2pb_run_destroy(run);
}
