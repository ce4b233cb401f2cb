/* Descriptions, and the machine that they imply. */
#include "rig.h"

#include <core/base.h>
#include <criterion/redirect.h>
#include <glob.h>
#include <stdlib.h>
#include <support/random.h>
#include <sys/wait.h>
#include <sysexits.h>
#include <system/system.h>
#include <unistd.h>

static hwloc_topology_t load_topology(unsigned long flags)
{
    hwloc_topology_t topology;
    cr_assert_eq(hwloc_topology_init(&topology), 0);
    hwloc_topology_set_io_types_filter(topology, HWLOC_TYPE_FILTER_KEEP_ALL);
    hwloc_topology_set_flags(topology, flags);
    cr_assert_eq(p2pb_system_load_topology(topology, NULL), 0);
    return topology;
}

static hwloc_obj_t find_gpu(hwloc_topology_t topology, int gpu)
{
    hwloc_obj_t found = hwloc_get_pcidev_by_busidstring(topology, sim_pci_address(gpu));
    cr_assert_not_null(found);
    return found;
}

Test(machine, every_description_gives_a_sound_tree)
{
    glob_t files;
    cr_assert_eq(glob(SOURCE_FOLDER "/tests/nodes/*.json", 0, NULL, &files), 0);
    for (size_t i = 0; i < files.gl_pathc; i++) {
        sim_use(files.gl_pathv[i], NULL);
        hwloc_topology_t topology = load_topology(HWLOC_TOPOLOGY_FLAG_INCLUDE_DISALLOWED);
        hwloc_topology_check(topology);
        cr_assert_eq(hwloc_get_nbobjs_by_type(topology, HWLOC_OBJ_NUMANODE), sim_host_count());
        for (int gpu = 0; gpu < sim_gpu_count(); gpu++) {
            cr_assert_eq(find_gpu(topology, gpu)->attr->pcidev.vendor_id, 0x10de);
            cr_assert(gpu == 0 || strcmp(sim_pci_address(gpu - 1), sim_pci_address(gpu)) < 0);
        }
        hwloc_topology_destroy(topology);
    }
    globfree(&files);
}

Test(machine, gpus_share_the_described_switches)
{
    sim_use("dgx2-v100", NULL);
    hwloc_topology_t topology = load_topology(0);
    /* From the GPU up: a port, the inner switch, a port, the outer switch. */
    hwloc_obj_t inner[5];
    for (int gpu = 0; gpu < 5; gpu++)
        inner[gpu] = find_gpu(topology, gpu)->parent->parent;
    cr_assert(inner[0] == inner[1] && inner[1] != inner[2]);
    cr_assert(inner[1]->parent->parent == inner[2]->parent->parent);
    cr_assert(inner[3]->parent->parent != inner[4]->parent->parent);
    cr_assert_eq(hwloc_get_non_io_ancestor_obj(topology, find_gpu(topology, 8))->os_index, 1);
    hwloc_topology_destroy(topology);
}

Test(machine, a_job_may_be_restricted)
{
    bool placed;
    sim_use("restricted", NULL);
    hwloc_topology_t topology = load_topology(0);
    cr_assert_eq(hwloc_get_nbobjs_by_type(topology, HWLOC_OBJ_PU), 4);
    hwloc_topology_destroy(topology);
    cr_assert(p2pb_system_allocate(1, MIB, &placed, NULL) && !placed);
    sim_use("hgx-h100", "no-numa");
    cr_assert(p2pb_system_allocate(1, MIB, &placed, NULL) && !placed);
    sim_use("hgx-h100", NULL);
    cr_assert(p2pb_system_allocate(1, MIB, &placed, NULL) && placed);
}

static const char *read_gpu_file(int gpu, const char *name)
{
    static char text[64];
    char path[128];
    TEXT_SET(path, "/sys/bus/pci/devices/%s/%s", sim_pci_address(gpu), name);
    return p2pb_system_read(path, text, sizeof text) < 0 ? NULL : text;
}

Test(machine, sysfs_follows_the_description_and_the_faults)
{
    sim_use("pcie-2socket", "iommu;missing,gpu1");
    cr_assert_str_eq(read_gpu_file(0, "max_link_speed"), "16.0 GT/s PCIe\n");
    cr_assert_str_eq(read_gpu_file(0, "iommu_group/type"), "DMA-FQ\n");
    cr_assert_arr_eq(read_gpu_file(0, "config"), "\xde\x10", 2);
    cr_assert_arr_eq(read_gpu_file(1, "config"), "\xff\xff", 2);
    cr_assert_null(read_gpu_file(0, "nonsense"));
}

static void assert_ordinals(const char *visible, const int *gpus, int count)
{
    int seen;
    setenv("CUDA_VISIBLE_DEVICES", visible, 1);
    sim_use("hgx-h100", "hidden,gpu1");
    MUST(cudaGetDeviceCount(&seen));
    cr_assert_eq(seen, count, "%s", visible);
    for (int ordinal = 0; ordinal < count; ordinal++) {
        char address[16];
        MUST(cudaDeviceGetPCIBusId(address, sizeof address, ordinal));
        cr_assert_eq(strcasecmp(address, sim_pci_address(gpus[ordinal])), 0, "%s", visible);
    }
}

Test(machine, cuda_visible_devices_orders_the_gpus_that_are_present)
{
    char visible[64];
    assert_ordinals("4,0,1", (int[]){5, 0, 2}, 3);
    assert_ordinals("0,7,1", (int[]){0}, 1);
    TEXT_SET(visible, "%.12s,0", sim_uuid(6));
    assert_ordinals(visible, (int[]){6, 0}, 2);

    setenv("CUDA_VISIBLE_DEVICES", "1,0", 1);
    rig_open_ready("asymmetric", "corrupt,gpu0,gpu1");
    const rig_flow from_the_nodes_gpu0 = {SIM_CE, 1, 0, 1, 0};
    ASSERT_NEAR(rig_gbps(from_the_nodes_gpu0), 380, 0.01);
    cr_assert(rig_transfer(from_the_nodes_gpu0, MIB).errors);
}

Test(machine, a_wide_window_moves_every_byte_of_any_size)
{
    uint64_t random = 1;
    setenv("P2PBENCH_SIM_WINDOW", "100000", 1);
    rig_open_ready("hgx-h100", NULL);
    const int host = sim_gpu_count();
    for (int round = 0; round < 200; round++) {
        const uint64_t bytes = 1 + (uint64_t)random_below(&random, 100000);
        memset(rig[host].inbox, 0, bytes + 1);
        const rig_flow flow = {(sim_engine)random_below(&random, SIM_TMA + 1), 0, host, 0, 0};
        cr_assert_not(rig_transfer(flow, bytes).errors);
        cr_assert_eq(rig[host].inbox[bytes], 0);
        rig[host].inbox[bytes - 1] ^= 1;
        cr_assert(rig_check(flow, bytes).errors);
    }
}

Test(machine, a_bad_description_or_fault_is_refused_by_name, .init = cr_redirect_stderr)
{
    static const char *const rows[][3] = {
        {"nonsense", "", "nonsense"},
        {"{\"base\": \"hgx-h100\", \"model\": {\"nvlink\": 1}}", "", "unknown key \"nvlink\""},
        {"{\"base\": \"hgx-h100\", \"nodes\": {}}", "", "unknown key \"nodes\""},
        {"{\"base\": \"hgx-h100\", \"paths\": {\"gpu0-gpu1\": {}}}", "", "\"gpu0-gpu1\""},
        {"{\"base\": \"hgx-h100\", \"node\": {\"gpu_count\": 17}}", "", "up to 16 GPUs"},
        {"{\"base\": \"hgx-h100\", \"node\": {\"gpu_count\": \"2\"}}", "", "of type int"},
        {"{\"base\": \"dgx1-v100\", \"mesh\": [[0, 7]]}", "", "more than its 6 NVLinks"},
        {"hgx-h100", "corupt,gpu0,gpu1", "unknown fault \"corupt\""},
        {"hgx-h100", "busy,gpu8", "not \"gpu8\""},
        {"hgx-h100", "slow-device,gpu0", "needs a number"},
        {"hgx-h100", "slow-device,gpu0,100", "does not take \"100\""},
    };
    sim_catch_violations();
    for (size_t i = 0; i < COUNT_OF(rows); i++) {
        int result;
        sim_use(rows[i][0], rows[i][1]);
        const pid_t child = fork();
        if (child == 0)
            _exit((int)cudaGetDeviceCount(&result));
        cr_assert_eq(waitpid(child, &result, 0), child);
        cr_assert_eq(WEXITSTATUS(result), EX_SOFTWARE, "%s", rows[i][2]);
        cr_assert_not_null(strstr(sim_first_violation(), rows[i][2]), "%s", sim_first_violation());
    }
}
