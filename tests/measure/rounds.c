/* Pairs measured together: the schedule, the check against interference, and blame. */
#include "measure/plan/rounds.h"
#include "core/base.h"
#include "measure/plan/tournament.h"
#include "nodes.h"
#include "sim/sim.h"

#include <criterion/criterion.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

Test(rounds, every_two_players_meet_once)
{
    for (int players = 2; players <= 73; players++)
        for (int one = 0; one < players; one++) {
            bool busy[73] = {false};
            for (int other = 0; other < players; other++) {
                if (other == one)
                    continue;
                const int round = p2pb_tournament_round(players, one, other);
                if (round < 0 || round >= p2pb_tournament_rounds(players) || busy[round] ||
                    round != p2pb_tournament_round(players, other, one))
                    cr_assert_fail("players %d and %d of %d", one, other, players);
                busy[round] = true;
            }
        }
}

/* Whether a round keeps its cells apart: one benchmark, and one cell or two-way pair to a GPU. */
static bool shares_nothing(const p2pb_run *run, const p2pb_round *round)
{
    const p2pb_cell *user[P2PB_MAX_DEVICES] = {NULL};
    const p2pb_benchmark *benchmark = run->cells[round->cells[0]].benchmark;
    for (int i = 0; round->count > 1 && i < round->count; i++) {
        const p2pb_cell *cell = &run->cells[round->cells[i]];
        const p2pb_cell *before = user[cell->source] ? user[cell->source] : user[cell->target];
        const bool reverse = before && benchmark->pattern == P2PB_PATTERN_BIDIR &&
                             before->source == cell->target && before->target == cell->source;
        if ((before && !reverse) || cell->benchmark != benchmark || p2pb_is_staged(benchmark) ||
            !p2pb_is_gpu(run, cell->source) || !p2pb_is_gpu(run, cell->target) ||
            !(cell->source == cell->target ||
              p2pb_run_path(run, cell->source, cell->target)->switched))
            return false;
        user[cell->source] = user[cell->target] = cell;
    }
    return true;
}

Test(rounds, a_schedule_has_each_cell_once_and_no_round_shares_a_link)
{
    const struct {
        int gpus;
        p2pb_class path_class;
        const char *devices;
        int rounds; /* of latency.load among GPUs, with the local one */
    } rows[] = {
        {8, P2PB_CLASS_NVLINK, NULL, 1 + 14},
        {7, P2PB_CLASS_NVLINK, NULL, 1 + 14},
        {8, P2PB_CLASS_NVLINK, "gpu0,gpu3,gpu4,gpu6", 1 + 6},
        {72, P2PB_CLASS_NVLINK, NULL, 1 + 142},
        {4, P2PB_CLASS_PIX, NULL, 1 + 12},
    };
    for (size_t row = 0; row < COUNT_OF(rows); row++) {
        p2pb_run *run = plain_node(rows[row].gpus, rows[row].path_class);
        plan(run, (p2pb_plan_options){.profile = P2PB_FULL, .devices = rows[row].devices});
        int *times = calloc(run->cell_count, sizeof *times);
        int load_rounds = 0;
        size_t wrong = 0;
        for (p2pb_phase phase = 0; phase < P2PB_PHASE_COUNT; phase++) {
            p2pb_schedule schedule;
            cr_assert_eq(p2pb_schedule_create(&schedule, run, phase, NULL), 0);
            for (const p2pb_round *round = schedule.rounds;
                 round < schedule.rounds + schedule.count; round++) {
                const p2pb_cell *first = &run->cells[round->cells[0]];
                wrong += !shares_nothing(run, round);
                load_rounds += first->benchmark == p2pb_benchmark_find("latency.load") &&
                               p2pb_is_gpu(run, first->source) && p2pb_is_gpu(run, first->target);
                for (int i = 0; i < round->count; i++)
                    times[round->cells[i]]++;
            }
            p2pb_schedule_release(&schedule);
        }
        for (size_t i = 0; i < run->cell_count; i++)
            wrong += times[i] != (run->cells[i].status == P2PB_CELL_PENDING);
        cr_expect_eq(wrong, 0, "row %zu", row);
        cr_expect_eq(load_rounds, rows[row].rounds, "row %zu", row);
        free(times);
        p2pb_run_destroy(run);
    }
}

/* The largest share by which a copy between peers misses the rate that the node's file gives. */
static double worst_copy_error(const p2pb_run *run)
{
    double worst = 0;
    for (const p2pb_cell *cell = run->cells; cell < run->cells + run->cell_count; cell++)
        if (cell->source != cell->target)
            worst = fmax(worst, fabs(cell->value / sim_described_gbps(SIM_CE, cell->source,
                                                                      cell->target, cell->source) -
                                     1));
    return worst;
}

Test(rounds, pairs_that_interfere_are_measured_alone)
{
    const struct {
        const char *fault;
        p2pb_rounds_state state;
    } rows[] = {{NULL, P2PB_ROUNDS_TOGETHER},

                {"interference,2", P2PB_ROUNDS_INTERFERE},
                {"collapse", P2PB_ROUNDS_INTERFERE}};
    for (size_t i = 0; i < COUNT_OF(rows); i++) {
        p2pb_run *run =
            measure_node("hgx-h100", rows[i].fault,
                         (p2pb_plan_options){.benchmarks = "copy.ce.write", .devices = "gpu"});
        cr_expect_eq(p2pb_rounds_state_of(run), rows[i].state, "row %zu", i);
        cr_expect_eq(count_cells(run, "*", P2PB_CELL_OK), 64);
        cr_expect_lt(worst_copy_error(run), 0.01, "row %zu", i);
        p2pb_run_destroy(run);
    }
}

Test(rounds, quick_sees_a_switch_that_collapses_under_load)
{
    char findings[FINDINGS_BYTES];
    p2pb_run *run = measure_node("hgx-h100", "collapse", (p2pb_plan_options){0});
    cr_expect_neq(judge(run, findings), P2PB_PASS);
    cr_expect(strstr(findings, "collapses when flows run together"), "%s", findings);
    p2pb_run_destroy(run);
}

/* Measures as the supervisor would, with a new process after each loss. From the second process on
 * the node has `later_fault`. */
static p2pb_run *survive(const char *fault, const char *later_fault, const char *benchmarks)
{
    sim_use("hgx-h100", fault);
    p2pb_run *run = p2pb_probe(NULL);
    plan(run, (p2pb_plan_options){.benchmarks = benchmarks, .devices = "gpu"});
    for (int restarts = 0; p2pb_measure(run, NULL, NULL) < 0; restarts++) {
        cr_assert_lt(restarts, 8, "%s", fault);
        sim_use("hgx-h100", later_fault);
    }
    return run;
}

static bool joins(const p2pb_cell *cell, int one, int other)
{
    return p2pb_cell_touches(cell, one) && p2pb_cell_touches(cell, other);
}

Test(rounds, a_lost_round_is_traced_to_its_pair)
{
    /* The first strikes in the pair's first round, and the last only after most of its traffic. */
    const char *const faults[] = {"hang,gpu2,gpu5,6", "crash,gpu2,gpu5,6", "hang,gpu2,gpu5,28"};
    for (size_t i = 0; i < COUNT_OF(faults); i++) {
        p2pb_run *run = survive(faults[i], faults[i], "copy.ce.write,copy.sm.write");
        cr_expect_eq(p2pb_rounds_state_of(run), P2PB_ROUNDS_LOST, "%s", faults[i]);
        cr_expect_eq(run->abort_status, P2PB_CELL_PENDING, "%s", faults[i]);
        int failed = 0;
        for (const p2pb_cell *cell = run->cells; cell < run->cells + run->cell_count; cell++) {
            failed += p2pb_is_failure(cell->status);
            cr_expect(cell->status == P2PB_CELL_OK || joins(cell, 2, 5), "%s", faults[i]);
        }
        cr_expect_eq(failed, 1, "%s", faults[i]);
        p2pb_run_destroy(run);
    }
}

Test(rounds, a_lost_round_that_no_pair_repeats_still_fails_the_run)
{
    char findings[FINDINGS_BYTES];
    p2pb_run *run = survive("hang,gpu2,gpu5,6", NULL, "copy.ce.write");
    cr_expect_eq(count_cells(run, "*", P2PB_CELL_OK), 64);
    cr_expect_eq(judge(run, findings), P2PB_FAIL);
    cr_expect(strstr(findings, "did not finish"), "%s", findings);
    p2pb_run_destroy(run);
}

Test(rounds, each_of_two_hanging_gpus_fails_against_a_working_partner)
{
    const char *const faults[] = {"hang-all,gpu0;hang-all,gpu7", "hang-all,gpu0;hang-all,gpu1"};
    const int second[] = {7, 1};
    for (size_t i = 0; i < COUNT_OF(faults); i++) {
        p2pb_run *run = survive(faults[i], faults[i], "copy.ce.write");
        bool shown_up[P2PB_MAX_DEVICES] = {false};
        for (const p2pb_cell *cell = run->cells; cell < run->cells + run->cell_count; cell++)
            if (cell->status == P2PB_CELL_TIMEOUT && !joins(cell, 0, second[i]))
                shown_up[cell->source] = shown_up[cell->target] = true;
        cr_expect(shown_up[0] && shown_up[second[i]], "%s", faults[i]);
        cr_expect_geq(count_cells(run, "*", P2PB_CELL_OK), 6 * 6 + 2, "%s", faults[i]);
        p2pb_run_destroy(run);
    }
}

Test(rounds, wrong_data_in_a_round_costs_only_its_own_direction)
{
    p2pb_run *run = measure_node(
        "hgx-h100", "corrupt,gpu2,gpu5,2;lost-updates,gpu1,gpu6",
        (p2pb_plan_options){.benchmarks = "copy.sm.write,atomic.exact", .devices = "gpu"});
    for (const p2pb_cell *cell = run->cells; cell < run->cells + run->cell_count; cell++) {
        const bool counts = cell->benchmark->unit == P2PB_UNIT_ERRORS;
        const bool hit = counts ? cell->source == 1 && cell->target == 6
                                : cell->source == 2 && cell->target == 5;
        cr_expect_eq(counts ? cell->value != 0 : cell->status != P2PB_CELL_OK, hit);
        cr_expect_null(strstr(cell->note, "not again"));
    }
    p2pb_run_destroy(run);
}
