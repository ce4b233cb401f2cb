/* What the measuring code records on a sick or cramped node. */
#include "core/base.h"
#include "nodes.h"
#include "sim/sim.h"

#include <criterion/criterion.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

static const p2pb_cell *cell_of(const p2pb_run *run, const char *benchmark, int source, int target)
{
    const p2pb_cell *cell = p2pb_run_find_cell(run, benchmark, source, target);
    cr_assert_not_null(cell, "%s %d -> %d", benchmark, source, target);
    return cell;
}

Test(faults, a_lost_first_transfer_fails_its_direction_only)
{
    p2pb_run *run = measure_node(
        "hgx-h100", "first-transfer-lost,gpu2,gpu5",
        (p2pb_plan_options){
            .benchmarks = "copy.ce.write,copy.staged.write,latency.pingpong,fanout.ce.write"});
    const p2pb_cell *lost = cell_of(run, "copy.ce.write", 2, 5);
    cr_expect(lost->status == P2PB_CELL_CORRUPT && isnan(lost->value) && !lost->verified);
    cr_expect(strstr(lost->note, "offset 0 expected 0x") && strstr(lost->note, "found 0xdeadbeef"),
              "%s", lost->note);
    cr_expect_eq(p2pb_run_path(run, 2, 5)->peer_enabled, P2PB_NO);
    cr_expect_eq(cell_of(run, "copy.ce.write", 5, 2)->status, P2PB_CELL_OK);
    cr_expect_eq(cell_of(run, "latency.pingpong", 5, 2)->status, P2PB_CELL_SKIPPED);
    cr_expect_eq(cell_of(run, "copy.staged.write", 2, 5)->status, P2PB_CELL_OK);
    cr_expect_str_eq(cell_of(run, "fanout.ce.write", 2, P2PB_ALL)->note, "6 peers");
    p2pb_run_destroy(run);
}

Test(faults, a_lost_first_transfer_is_seen_where_copies_are_staged)
{
    p2pb_run *run =
        measure_node("geforce-no-p2p", "first-transfer-lost,gpu1,gpu0", (p2pb_plan_options){0});
    const p2pb_cell *lost = cell_of(run, "copy.staged.write", 1, 0);
    cr_expect(lost->status == P2PB_CELL_CORRUPT && lost->reason == P2PB_REASON_FIRST_TRANSFER);
    cr_expect_eq(count_cells(run, "*", P2PB_CELL_CORRUPT), 1);
    p2pb_run_destroy(run);
}

Test(faults, a_failed_proof_is_recorded_where_no_cell_has_its_direction)
{
    p2pb_run *run = measure_node("hgx-h100", "corrupt,gpu1,gpu0",
                                 (p2pb_plan_options){.benchmarks = "ring.ce.write"});
    cr_expect_eq(count_cells(run, "*", P2PB_CELL_CORRUPT), 1);
    p2pb_run_destroy(run);
}

/* A large target is not poisoned, and holds the data of the cell before. */
Test(faults, wrong_or_missing_data_after_the_proof_is_caught_in_each_engine)
{
    const char *const faults[] = {"corrupt,gpu0,gpu1,2", "drops,gpu0,gpu1,2"};
    for (size_t i = 0; i < COUNT_OF(faults); i++) {
        p2pb_run *run =
            measure_node("hgx-h100", faults[i],
                         (p2pb_plan_options){.benchmarks = "copy.*", .devices = "gpu0,gpu1"});
        cr_expect_eq(p2pb_run_path(run, 0, 1)->peer_enabled, P2PB_YES);
        for (const p2pb_cell *cell = run->cells; cell < run->cells + run->cell_count; cell++) {
            const bool hit = cell->source == 0 && cell->target == 1 &&
                             cell->benchmark->engine != P2PB_ENGINE_STAGED;
            cr_expect_eq(cell->status, hit ? P2PB_CELL_CORRUPT : P2PB_CELL_OK, "%s: %s", faults[i],
                         cell->benchmark->name);
        }
        p2pb_run_destroy(run);
    }
}

Test(faults, lost_updates_and_stale_payloads_are_counted)
{
    p2pb_run *run =
        measure_node("hgx-h100", "lost-updates,gpu0,gpu1;stale-payload,gpu1,gpu0",
                     (p2pb_plan_options){.benchmarks = "atomic", .devices = "gpu0,gpu1"});
    cr_expect_gt(cell_of(run, "atomic.exact", 0, 1)->value, 0);
    cr_expect_gt(cell_of(run, "atomic.contended", 0, 1)->value, 0);
    cr_expect_eq(cell_of(run, "atomic.exact", 1, 0)->value, 0);
    cr_expect_gt(cell_of(run, "atomic.order", 1, 0)->value, 0);
    cr_expect_eq(cell_of(run, "atomic.order", 0, 1)->value, 0);
    p2pb_run_destroy(run);
}

Test(faults, a_hang_leaves_the_rest_pending_for_a_new_process)
{
    p2pb_error error = {0};
    sim_use("hgx-h100", "hang,gpu0,gpu3");
    p2pb_run *run = p2pb_probe(&error);
    plan(run, (p2pb_plan_options){.benchmarks = "copy.ce.write", .devices = "gpu"});
    cr_assert_eq(p2pb_measure(run, NULL, &error), -1);
    cr_expect_eq(error.status, P2PB_DEVICE_LOST);
    cr_expect_not(run->complete);

    sim_reset();
    cr_assert_eq(p2pb_measure(run, NULL, NULL), 0);
    cr_expect_eq(cell_of(run, "copy.ce.write", 0, 3)->status, P2PB_CELL_TIMEOUT);
    cr_expect_eq(count_cells(run, "*", P2PB_CELL_OK), 62);
    p2pb_run_destroy(run);
}

Test(faults, little_memory_shrinks_default_sizes_and_skips_others)
{
    const uint64_t size = (uint64_t)1 << 30;
    p2pb_run *run = measure_node(
        "hgx-h100", "low-memory,gpu1,100",
        (p2pb_plan_options){
            .benchmarks = "copy.ce.write,alltoall.ce.write", .sizes = &size, .size_count = 1});
    const p2pb_cell *shrunk = cell_of(run, "copy.ce.write", 0, 1);
    cr_expect(shrunk->status == P2PB_CELL_OK && shrunk->bytes == 64 << 20);
    cr_expect(strstr(shrunk->note, "shrunk"), "%s", shrunk->note);
    cr_expect(shrunk[1].sweep && shrunk[1].status == P2PB_CELL_SKIPPED);
    cr_expect_eq(cell_of(run, "copy.ce.write", 0, 2)->bytes, 256 << 20);
    cr_expect_eq(count_cells(run, "alltoall.*", P2PB_CELL_OK), 8);
    p2pb_run_destroy(run);
}

Test(faults, blocking_launches_cost_only_what_must_run_together)
{
    setenv("CUDA_LAUNCH_BLOCKING", "1", 1);
    p2pb_run *run =
        measure_node("hgx-h100", NULL,
                     (p2pb_plan_options){.profile = P2PB_STANDARD, .devices = "gpu0,gpu1,cpu0"});
    cr_expect(strstr(cell_of(run, "copy.sm.write", 0, 1)->note, "ungated"));
    cr_expect_eq(cell_of(run, "bidir.sm.write", 0, 1)->status, P2PB_CELL_SKIPPED);
    cr_expect(strstr(cell_of(run, "bidir.sm.write", 0, 1)->note, "CUDA_LAUNCH_BLOCKING=1"));
    cr_expect_eq(count_cells(run, "*", P2PB_CELL_OK) + count_cells(run, "*", P2PB_CELL_SKIPPED),
                 run->cell_count);
    p2pb_run_destroy(run);
}

Test(faults, a_variable_that_is_not_set_is_not_blamed_for_blocking_launches)
{
    setenv("P2PBENCH_SIM_BLOCKING_CALL", "cudaLaunchKernel", 1);
    p2pb_run *run =
        measure_node("single-h100", NULL, (p2pb_plan_options){.benchmarks = "bidir.ce"});
    const char *note = cell_of(run, "bidir.ce.write", 0, 1)->note;
    cr_expect(strstr(note, "launches block") && !strstr(note, "CUDA_LAUNCH_BLOCKING"), "%s", note);
    p2pb_run_destroy(run);
}

Test(faults, one_blocking_call_costs_only_the_benchmarks_that_make_it)
{
    setenv("P2PBENCH_SIM_BLOCKING_CALL", "cudaGraphLaunch", 1);
    p2pb_run *run = measure_node(
        "hgx-h100", NULL,
        (p2pb_plan_options){
            .benchmarks =
                "copy.graph.write,bidir.graph.write,copy.ce.write,bidir.sm.write,latency.pingpong",
            .devices = "gpu0,gpu1,gpu2"});
    for (const p2pb_cell *cell = run->cells; cell < run->cells + run->cell_count; cell++) {
        const bool blocks = cell->benchmark->engine == P2PB_ENGINE_GRAPH;
        const bool skipped = blocks && cell->benchmark->pattern == P2PB_PATTERN_BIDIR;
        cr_expect_eq(cell->status, skipped ? P2PB_CELL_SKIPPED : P2PB_CELL_OK, "%s",
                     cell->benchmark->name);
        cr_expect_eq(strstr(cell->note, skipped ? "this benchmark" : "ungated") != NULL, blocks,
                     "%s: %s", cell->benchmark->name, cell->note);
    }
    cr_expect_lt(run->measure_seconds, 2.5, "each benchmark waits for the gate in one cell only");
    p2pb_run_destroy(run);
}

static bool block_launches_from_first_cell(void *context, const p2pb_run *run,
                                           const p2pb_step *step)
{
    (void)context;
    (void)run;
    if (strstr(step->description, "copy.sm"))
        setenv("P2PBENCH_SIM_BLOCKING_CALL", "cudaLaunchKernel", 1);
    return true;
}

Test(faults, launches_that_start_to_block_are_noticed_before_two_kernels_must_meet)
{
    sim_use("single-h100", NULL);
    p2pb_run *run = p2pb_probe(NULL);
    plan(run, (p2pb_plan_options){.benchmarks = "copy.sm.write,latency.pingpong"});
    cr_assert_eq(p2pb_measure(run, &(p2pb_observer){.step = block_launches_from_first_cell}, NULL),
                 0);
    cr_expect_eq(cell_of(run, "copy.sm.write", 0, 0)->status, P2PB_CELL_OK);
    cr_expect(strstr(cell_of(run, "latency.pingpong", 0, 1)->note, "launches block"));
    p2pb_run_destroy(run);
}

Test(faults, a_gpu_that_cannot_be_woken_still_runs_flows_together)
{
    p2pb_run *run = measure_node("single-h100", "corrupt,gpu0,gpu0",
                                 (p2pb_plan_options){.benchmarks = "copy.ce.write,bidir.ce"});
    cr_expect_eq(cell_of(run, "bidir.ce.write", 0, 1)->status, P2PB_CELL_OK);
    p2pb_run_destroy(run);
}

Test(concurrent, flows_overlap_and_so_share_their_link)
{
    p2pb_run *run = measure_node(
        "hgx-h100", NULL, (p2pb_plan_options){.benchmarks = "bidir.sm.write,fanout,alltoall"});
    const double duplex_gbps =
        sim_described_gbps(SIM_SM, 0, 1, 0) * sim_described_duplex(SIM_SM, 0, 1);
    cr_expect_float_eq(cell_of(run, "bidir.sm.write", 0, 1)->value / duplex_gbps, 1, 0.01);
    cr_expect_float_eq(cell_of(run, "alltoall.sm.write", 3, P2PB_ALL)->value / duplex_gbps, 1,
                       0.02);
    cr_expect_float_eq(cell_of(run, "fanout.ce.write", 3, P2PB_ALL)->value /
                           sim_described_gbps(SIM_CE, 3, 0, 3),
                       1, 0.02);
    p2pb_run_destroy(run);
}

Test(concurrent, ten_pcie_gpus_stay_within_eight_peers)
{
    p2pb_run *run = measure_node(
        "pcie-10gpu", NULL,
        (p2pb_plan_options){.benchmarks = "copy.ce.write,alltoall.ce.write", .devices = "gpu"});
    cr_expect_eq(count_cells(run, "*", P2PB_CELL_OK), 100 + 10);
    cr_expect_str_eq(cell_of(run, "alltoall.ce.write", 9, P2PB_ALL)->note, "8 peers");
    p2pb_run_destroy(run);
}

Test(graphs, each_shape_is_kept_once_with_its_edges)
{
    p2pb_run *run = measure_node(
        "hgx-h100", NULL, (p2pb_plan_options){.benchmarks = "latency.graph,copy.graph.write"});
    cr_assert_eq(run->graph_node_count, 1 + 32);
    int dependencies = 0;
    for (size_t i = 0; i < run->graph_node_count; i++) {
        const p2pb_graph_node_snapshot *node = &run->graph_nodes[i];
        cr_expect(node->node_type == 1 &&
                  node->dependent_count == node->dependent_with_edge_data_count);
        dependencies += node->dependency_count;
    }
    cr_expect_eq(dependencies, 31);
    p2pb_run_destroy(run);
}

Test(soak, lasts_as_asked_and_keeps_the_worst_round)
{
    p2pb_run *run = measure_node("single-h100", NULL,
                                 (p2pb_plan_options){.benchmarks = "copy.ce", .soak_seconds = 2});
    cr_expect_float_eq(run->measure_seconds, 2, 0.1);
    for (const p2pb_cell *cell = run->cells; cell < run->cells + run->cell_count; cell++)
        cr_expect(cell->soak_minimum < cell->value && cell->soak_minimum > 0.98 * cell->value &&
                  fabs(cell->soak_drift) < 0.01);
    p2pb_run_destroy(run);
}

Test(soak, finds_corruption_that_starts_late)
{
    p2pb_run *run =
        measure_node("hgx-h100", "corrupt,gpu0,gpu1,200",
                     (p2pb_plan_options){
                         .benchmarks = "copy.ce.write", .devices = "gpu0,gpu1", .soak_seconds = 2});
    cr_expect_eq(cell_of(run, "copy.ce.write", 0, 1)->status, P2PB_CELL_CORRUPT);
    cr_expect_eq(count_cells(run, "*", P2PB_CELL_OK), 3);
    p2pb_run_destroy(run);
}

Test(faults, the_first_transfer_over_a_host_link_is_a_checked_one)
{
    p2pb_run *run =
        measure_node("hgx-h100", "first-transfer-lost,cpu0,gpu1", (p2pb_plan_options){0});
    cr_expect_eq(cell_of(run, "copy.ce.read", 8, 1)->status, P2PB_CELL_CORRUPT);
    p2pb_run_destroy(run);
}

Test(faults, a_hang_while_all_gpus_are_loaded_is_traced_to_its_gpu)
{
    sim_use("hgx-h100", "hang,gpu2,gpu2,20");
    p2pb_run *run = p2pb_probe(NULL);
    plan(run, (p2pb_plan_options){.benchmarks = "copy.ce.write", .devices = "gpu"});
    int restarts = 0;
    for (; p2pb_measure(run, NULL, NULL) < 0; sim_reset())
        cr_assert_lt(restarts++, 2);
    cr_expect_eq(count_cells(run, "*", P2PB_CELL_OK), 49);
    cr_expect_eq(cell_of(run, "copy.ce.write", 2, 2)->status, P2PB_CELL_TIMEOUT);
    p2pb_run_destroy(run);
}

Test(faults, an_interrupted_run_stays_incomplete_if_it_is_measured_again)
{
    sim_use("hgx-h100", NULL);
    p2pb_run *run = p2pb_probe(NULL);
    plan(run, (p2pb_plan_options){0});
    p2pb_plan_interrupt(run, "stopped");
    cr_expect_eq(p2pb_measure(run, NULL, NULL), 0);
    cr_expect_not(run->complete);
    p2pb_run_destroy(run);
}

/* Stops the run where a supervisor would kill it: after its last cell, before the counters are
 * read. */
static bool stop_after_cells(void *context, const p2pb_run *run, const p2pb_step *step)
{
    p2pb_step *last = context;
    (void)run;
    if (step->has_cell)
        *last = *step;
    return step->has_cell || !strstr(last->description, "copy.ce.write");
}

Test(faults, counters_are_read_after_a_worker_is_killed_in_the_last_step)
{
    char findings[FINDINGS_BYTES];
    p2pb_step last = {0};
    sim_use("hgx-h100", "link-errors,gpu1");
    p2pb_run *run = p2pb_probe(NULL);
    plan(run, (p2pb_plan_options){.benchmarks = "copy.ce.write", .devices = "gpu0,gpu1"});
    cr_assert_eq(
        p2pb_measure(run, &(p2pb_observer){.step = stop_after_cells, .context = &last}, NULL), -1);
    p2pb_plan_abandon(run, &last, P2PB_CELL_TIMEOUT, "killed");
    cr_assert_eq(p2pb_measure(run, NULL, NULL), 0);
    judge(run, findings);
    cr_expect(strstr(findings, "CRC"), "%s", findings);
    p2pb_run_destroy(run);
}

Test(concurrent, the_slower_direction_never_finishes_alone)
{
    /* With sizes that differ, the smaller flow needs three times the usual cover. */
    sim_use("hgx-h100", NULL);
    p2pb_run *run = p2pb_probe(NULL);
    plan(run, (p2pb_plan_options){.benchmarks = "bidir.sm.write", .devices = "gpu0,gpu1"});
    run->cells[0].bytes = run->cells[1].bytes / 4 * 3;
    cr_assert_eq(p2pb_measure(run, NULL, NULL), 0);
    cr_expect_float_eq(run->cells[1].value / sim_described_gbps(SIM_SM, 1, 0, 1),
                       sim_described_duplex(SIM_SM, 1, 0), 0.005);
    p2pb_run_destroy(run);
}
