#include "nodes.h"

#include "core/base.h"
#include "topology/models.h"
#include <criterion/criterion.h>

p2pb_run *logged_node(const char *name, int gpu_count)
{
    p2pb_run *run = p2pb_run_create(gpu_count, 1, NULL);
    cr_assert(run);
    for (int gpu = 0; gpu < gpu_count; gpu++)
        TEXT_SET(run->devices[gpu].name, "%s", name);
    return run;
}

p2pb_run *pcie_node(const char *name, int gpu_count, int generation, p2pb_class between_gpus)
{
    p2pb_run *run = logged_node(name, gpu_count);
    p2pb_pcie_link link = {.generation = generation, .width = 16};
    run->gpus_installed = gpu_count;
    for (int source = 0; source < run->device_count; source++) {
        run->devices[source].wiring = (p2pb_wiring){.pcie_gpu = link, .pcie_slot = link};
        for (int target = 0; target < run->device_count; target++)
            *p2pb_run_path(run, source, target) =
                (p2pb_path){.pcie_class = source < gpu_count && target < gpu_count ? between_gpus
                                                                                   : P2PB_CLASS_PHB,
                            .pcie_gbps = p2pb_pcie_gbps(link),
                            .peer_supported = P2PB_YES};
    }
    return run;
}

p2pb_run *switched_node(const char *name, int gpu_count, int links)
{
    p2pb_run *run = pcie_node(name, gpu_count, 4, P2PB_CLASS_SYS);
    for (int gpu = 0; gpu < gpu_count; gpu++)
        run->devices[gpu].wiring.nvlinks_active = run->devices[gpu].wiring.nvlinks_to_switch =
            links;
    return run;
}

void join(p2pb_run *run, int first, int second, int links)
{
    p2pb_run_path(run, first, second)->nvlinks_direct += links;
    p2pb_run_path(run, second, first)->nvlinks_direct += links;
    run->devices[first].wiring.nvlinks_active += links;
    run->devices[second].wiring.nvlinks_active += links;
}

p2pb_run *cube_mesh(void)
{
    static const int edges[][3] = {{0, 1, 1}, {0, 2, 1}, {0, 3, 2},
                                   {1, 2, 2}, {1, 3, 1}, {2, 3, 2}};
    p2pb_run *run = pcie_node(V100, 8, 3, P2PB_CLASS_SYS);
    for (size_t i = 0; i < COUNT_OF(edges); i++)
        for (int quad = 0; quad < 8; quad += 4)
            join(run, quad + edges[i][0], quad + edges[i][1], edges[i][2]);
    for (int gpu = 0; gpu < 4; gpu++)
        join(run, gpu, gpu + 4, gpu < 2 ? 2 : 1);
    return run;
}

const char *class_of(p2pb_run *run, int source, int target)
{
    static char name[16];
    p2pb_topology_resolve(run);
    return p2pb_path_class_name(p2pb_run_path(run, source, target), name, sizeof(name));
}

p2pb_estimate estimate_of(p2pb_run *run, const char *benchmark, int source, int target,
                          uint64_t bytes)
{
    p2pb_cell cell = {.benchmark = p2pb_benchmark_find(benchmark),
                      .source = source,
                      .target = target,
                      .bytes = bytes};
    cr_assert(cell.benchmark, "%s", benchmark);
    p2pb_topology_resolve(run);
    return p2pb_estimate_cell(run, &cell);
}
