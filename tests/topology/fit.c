#include "nodes.h"

#include "support/random.h"
#include <criterion/criterion.h>
#include <stdlib.h>

typedef struct {
    double startup_ns;
    double gbps;
    double noise;
    uint64_t largest;
} line;

static void add_sweep(p2pb_run *run, int source, int target, line truth, uint64_t *seed)
{
    for (uint64_t bytes = 4096; bytes <= truth.largest; bytes *= 2) {
        p2pb_cell *cell = p2pb_run_add_cell(run, p2pb_benchmark_find("copy.ce.write"), source,
                                            target, bytes, NULL);
        cell->status = P2PB_CELL_OK;
        cell->sweep = true;
        cell->value = (double)bytes / (truth.startup_ns + (double)bytes / truth.gbps) *
                      (1 + truth.noise * random_normal(seed));
    }
}

static p2pb_size_fit *fit(p2pb_run *run, size_t expected_count)
{
    p2pb_size_fit *fits = NULL;
    size_t count = 0;
    p2pb_topology_resolve(run);
    cr_assert_eq(p2pb_fit_sizes(run, &fits, &count, NULL), 0);
    cr_assert_eq(count, expected_count);
    p2pb_run_destroy(run);
    return fits;
}

Test(fit, recovers_any_line_through_noise_and_one_sick_pair)
{
    uint64_t seed = 11;
    for (int round = 0; round < 50; round++) {
        p2pb_run *run = switched_node(H100, 8, 18);
        line truth = {.startup_ns = 1000 + 9000 * random_uniform(&seed),
                      .gbps = 10 + 800 * random_uniform(&seed),
                      .noise = 0.005,
                      .largest = 1 << 30};
        for (int peer = 1; peer < 8; peer++)
            add_sweep(run, 0, peer, truth, &seed);
        add_sweep(run, 1, 0, (line){50000, 1, 0, 1 << 30}, &seed);
        p2pb_size_fit *found = fit(run, 1);
        cr_expect_eq(found->points, 19);
        cr_expect_float_eq(found->startup_ns / truth.startup_ns, 1, 0.01);
        cr_expect_float_eq(found->asymptote_gbps / truth.gbps, 1, 0.01);
        cr_expect_float_eq(found->half_bandwidth_bytes / (truth.startup_ns * truth.gbps), 1, 0.02);
        free(found);
    }
}

Test(fit, keeps_classes_apart_and_needs_three_sizes)
{
    uint64_t seed = 1;
    p2pb_run *run = switched_node(H100, 8, 18);
    add_sweep(run, 0, 1, (line){3000, 390, 0, 1 << 30}, &seed);
    add_sweep(run, 0, 8, (line){2000, 26, 0, 1 << 30}, &seed);
    add_sweep(run, 0, 0, (line){2000, 1400, 0, 8192}, &seed);
    p2pb_cell_fail(&run->cells[0], P2PB_CELL_TIMEOUT, "no value");
    p2pb_size_fit *found = fit(run, 2);
    cr_expect_str_eq(found[0].path_class, "NV18");
    cr_expect_float_eq(found[0].asymptote_gbps, 390, 1e-6);
    cr_expect_str_eq(found[1].path_class, "host PHB");
    cr_expect_float_eq(found[1].startup_ns, 2000, 1e-6);
    free(found);
    free(fit(logged_node(H100, 1), 0));
}
