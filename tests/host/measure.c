/* The kernels' host build, and a real measurement of this machine. */
#include "kernels.h"
#include "support/random.h"

#include <criterion/criterion.h>
#include <p2pbench/p2pbench.h>
#include <string.h>

enum { BUFFER_BYTES = 1 << 16 };
static _Alignas(16) unsigned char source[BUFFER_BYTES];
static _Alignas(16) unsigned char target[BUFFER_BYTES];

static void run_shared(p2pb_kernel kernel, p2pb_kernel_arguments arguments)
{
    for (arguments.share = 0; arguments.share < arguments.shares; arguments.share++)
        p2pb_host_kernels[kernel](arguments);
}

Test(kernels, every_copy_is_exact_for_any_size_and_check_sees_any_wrong_bit)
{
    uint64_t state = 7;
    for (int trial = 0; trial < 700; trial++) {
        const p2pb_kernel copy =
            P2PB_KERNEL_copy_2 +
            (p2pb_kernel)(trial % (P2PB_KERNEL_copy_serial - P2PB_KERNEL_copy_2 + 1));
        const int bytes = 1 + random_below(&state, trial % 2 ? 100 : BUFFER_BYTES - 1);
        p2pb_kernel_report report = {0};
        p2pb_kernel_arguments arguments = {
            .source = source,
            .target = source,
            .report = &report,
            .bytes = (uint64_t)bytes,
            .seed = random_bits(&state),
            .step = random_bits(&state),
            .stages = 2 + (uint32_t)random_below(&state, 8),
            .stage_bytes = 16U << random_below(&state, 8),
            .shares = 1 + (uint32_t)random_below(&state, 5),
        };
        memset(source, 0x55, sizeof source);
        memset(target, 0xaa, sizeof target);
        run_shared(P2PB_KERNEL_fill, arguments);
        arguments.target = target;
        p2pb_host_kernels[copy](arguments);
        cr_assert(memcmp(source, target, (size_t)bytes) == 0 && source[bytes] == 0x55 &&
                      target[bytes] == 0xaa,
                  "kernel %d, %d bytes", copy, bytes);
        run_shared(P2PB_KERNEL_check, arguments);
        cr_assert_eq(report.errors, 0);

        const int flipped = random_below(&state, bytes);
        target[flipped] ^= (unsigned char)(1 << random_below(&state, 8));
        run_shared(P2PB_KERNEL_check, arguments);
        cr_assert(report.errors && report.offset / 8 == (uint64_t)flipped / 8);
        cr_assert_eq(__builtin_popcountl(report.expected ^ report.actual), 1);
    }
}

Test(kernels, the_chain_is_one_cycle_through_every_line)
{
    static uint64_t words[P2PB_CHAIN_LINKS * P2PB_LINE_BYTES / 8];
    p2pb_host_kernels[P2PB_KERNEL_link_chain]((p2pb_kernel_arguments){.target = words});
    int links = 1;
    for (uint64_t word = words[0]; word != 0 && links <= P2PB_CHAIN_LINKS; word = words[word])
        links++;
    cr_expect_eq(links, P2PB_CHAIN_LINKS);
}

Test(kernels, a_wait_that_nobody_ends_times_out)
{
    uint64_t flag = 0;
    p2pb_kernel_report report = {0};
    p2pb_host_kernels[P2PB_KERNEL_gate](
        (p2pb_kernel_arguments){.source = &flag, .report = &report, .seed = 1, .timeout_ns = 1000});
    cr_expect(report.timed_out);
}

Test(measure, this_host_gives_verified_figures)
{
    p2pb_error error = {0};
    p2pb_run *run = p2pb_probe_host(&error);
    cr_assert_not_null(run, "%s", error.message);
    const p2pb_plan_options options = {.benchmarks = "copy.cpu.write,latency.*,atomic.*",
                                       .devices = run->devices[0].label};
    cr_assert_eq(p2pb_plan(run, &options, &error), 0, "%s", error.message);
    cr_assert_eq(p2pb_measure(run, NULL, &error), 0, "%s", error.message);
    cr_expect_eq(run->cell_count, 22);
    for (const p2pb_cell *cell = run->cells; cell < run->cells + run->cell_count; cell++) {
        if (run->devices[0].compute_units < 2 && cell->status == P2PB_CELL_SKIPPED)
            continue;
        cr_expect(cell->status == P2PB_CELL_OK && cell->verified, "%s: %s", cell->benchmark->name,
                  cell->note);
        cr_expect_eq(cell->value == 0, cell->benchmark->unit == P2PB_UNIT_ERRORS, "%s",
                     cell->benchmark->name);
    }
    p2pb_run_destroy(run);
}
