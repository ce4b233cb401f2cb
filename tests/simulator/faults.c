/* Each fault shows where it should, and nowhere else. */
#include "rig.h"

#include <core/base.h>
#include <nvml.h>
#include <poll.h>
#include <signal.h>
#include <sys/wait.h>
#include <system/system.h>
#include <unistd.h>

static const rig_flow forward = {SIM_CE, 0, 1, 0, 0};
static const rig_flow backward = {SIM_CE, 1, 0, 1, 0};
static const rig_flow elsewhere = {SIM_CE, 2, 3, 2, 0};

Test(faults, slow_paths_lose_what_the_fault_says)
{
    static const struct {
        const char *node;
        const char *faults;
        rig_flow flow;
        double share;
    } rows[] = {
        {"hgx-h100", "slow-pair,gpu1,gpu0,20", {SIM_CE, 0, 1, 0, 0}, 0.8},
        {"hgx-h100", "slow-pair,gpu1,gpu0,20", {SIM_CE, 0, 2, 0, 0}, 1},
        {"hgx-h100", "slow-device,gpu2,10", {SIM_SM, 5, 2, 5, 0}, 0.9},
        {"hgx-h100", "slow-device,gpu2,10;slow-pair,gpu2,gpu3,50", {SIM_CE, 2, 3, 2, 0}, 0.45},
        {"hgx-h100", "nvlink-down,gpu3", {SIM_CE, 0, 3, 0, 0}, 17.0 / 18},
        {"hgx-h100", "nvlink-down,gpu3", {SIM_CE, 0, 2, 0, 0}, 1},
        {"dgx1-v100", "nvlink-down,gpu0", {SIM_CE, 3, 0, 3, 0}, 0.5},
        {"dgx1-v100", "nvlink-down,gpu0", {SIM_CE, 4, 0, 4, 0}, 1},
        {"hgx-h100", "pcie-narrow,gpu1", {SIM_CE, 8, 1, 1, 0}, 0.5},
        {"hgx-h100", "pcie-narrow,gpu1", {SIM_CE, 0, 1, 0, 0}, 1},
        {"pcie-2socket", "pcie-narrow,gpu1", {SIM_CE, 0, 1, 0, 0}, 0.5},
        {"hgx-h100", "throttled,gpu0", {SIM_SM, 0, 0, 0, 0}, 0.8},
        {"hgx-h100", "busy,gpu0", {SIM_CE, 0, 1, 0, 0}, 0.6},
        {"pcie-2socket", "acs", {SIM_CE, 0, 1, 0, 0}, 0.5},
        {"pcie-2socket", "acs", {SIM_CE, 0, 2, 0, 0}, 1},
        {"pcie-2socket", "iommu", {SIM_CE, 0, 1, 0, 0}, 0.08 * 20.5 / 26.3},
        {"hgx-h100", "iommu;acs;collapse", {SIM_CE, 0, 1, 0, 0}, 1},
    };
    for (size_t i = 0; i < COUNT_OF(rows); i++) {
        const rig_flow flow = rows[i].flow;
        rig_open_ready(rows[i].node, rows[i].faults);
        assert_near(rig_gbps(flow) /
                        sim_described_gbps(flow.engine, flow.source, flow.target, flow.issuer),
                    rows[i].share, 0.01, rows[i].faults, __LINE__);
    }
}

Test(faults, collapse_needs_two_pairs)
{
    rig_open_ready("pcie-2socket", "collapse");
    cr_assert_gt(rig_sum_gbps((rig_flow[]){forward, backward}, 2), 50);
    cr_assert_lt(rig_sum_gbps((rig_flow[]){forward, elsewhere}, 2), 10);
}

Test(faults, corruption_follows_the_data_whoever_drives_it)
{
    rig_open_ready("hgx-h100", "corrupt,gpu0,gpu1");
    for (sim_engine engine = SIM_CE; engine <= SIM_TMA; engine++)
        for (int issuer = 0; issuer < 2; issuer++) {
            const p2pb_kernel_report report =
                rig_transfer((rig_flow){engine, 0, 1, issuer, 0}, LARGE);
            cr_assert(report.errors && __builtin_popcountll(report.expected ^ report.actual) == 1);
            cr_assert_not(rig_transfer((rig_flow){engine, 1, 0, issuer, 0}, LARGE).errors);
        }
    cr_assert(rig_transfer(forward, 1).errors);
    rig_open("hgx-h100", "corrupt,gpu0,gpu1");
    cr_assert_not(rig_transfer(forward, MIB).errors, "a staged copy is sound");
}

Test(faults, only_the_first_transfer_is_lost)
{
    rig_open_ready("hgx-h100", "first-transfer-lost,gpu0,gpu1");
    cr_assert_not(rig_transfer(backward, MIB).errors);
    cr_assert(rig_transfer(forward, MIB).errors);
    cr_assert_not(rig_transfer(forward, MIB).errors);
}

Test(faults, updates_and_payloads_are_lost_one_way)
{
    rig_open_ready("hgx-h100", "lost-updates,gpu0,gpu1;stale-payload,gpu2,gpu3");
    cr_assert_gt(rig_lost_updates((int[]){0}, 1, 1), 0);
    cr_assert_eq(rig_lost_updates((int[]){1}, 1, 0), 0);
    cr_assert_gt(rig_bounce(P2PB_KERNEL_order, 2, 3, 10).errors, 0);
    cr_assert_eq(rig_bounce(P2PB_KERNEL_order, 3, 2, 10).errors, 0);
}

/* What the stream says within ten simulated seconds. */
static cudaError_t outcome(rig_flow flow)
{
    MUST(rig_enqueue(flow, MIB));
    const double deadline = sim_seconds() + 10;
    cudaError_t code;
    while ((code = cudaStreamQuery(rig[flow.issuer].streams[0])) == cudaErrorNotReady &&
           sim_seconds() < deadline)
        p2pb_system_relax();
    return code;
}

Test(faults, a_hang_holds_only_its_own_stream)
{
    rig_open_ready("hgx-h100", "hang,gpu1,gpu0,1;hang-all,gpu7");
    MUST(outcome(forward));
    cr_assert_eq(outcome(forward), cudaErrorNotReady);
    cr_assert_eq(outcome((rig_flow){SIM_SM, 4, 7, 4, 0}), cudaErrorNotReady);
    MUST(outcome((rig_flow){SIM_CE, 7, 8, 7, 0}));
    MUST(outcome(elsewhere));
}

Test(faults, a_crash_is_sticky)
{
    rig_open_ready("hgx-h100", "crash,gpu0,gpu1");
    MUST(outcome(elsewhere));
    cr_assert_eq(outcome(backward), cudaErrorIllegalAddress);
    cr_assert_eq(rig_enqueue(elsewhere, MIB), cudaErrorIllegalAddress);
}

enum { STEPS = 20 };

/* Tells of each step that it has passed. */
static _Noreturn void work(const char *faults, int pipe_end)
{
    sim_use("hgx-h100", faults);
    nvmlInit_v2();
    for (int step = 0; step < STEPS && write(pipe_end, "", 1) == 1; step++)
        if (step == 0)
            rig_open_ready("hgx-h100", faults);
        else
            outcome(forward);
    _exit(0);
}

Test(faults, the_driver_can_block_or_kill_a_worker)
{
    static const struct {
        const char *faults;
        int steps;
        int signal;
    } rows[] = {
        {"", STEPS, 0},
        {"nvml-hang", 0, SIGKILL},
        {"driver-hang", 1, SIGKILL},
        {"stuck,gpu1,gpu0", 10, SIGKILL},
        {"segfault,gpu0,gpu1", 2, SIGSEGV},
    };
    for (size_t i = 0; i < COUNT_OF(rows); i++) {
        int ends[2];
        cr_assert_eq(pipe(ends), 0);
        const pid_t worker = fork();
        if (worker == 0)
            work(rows[i].faults, ends[1]);
        close(ends[1]);
        char byte;
        for (int step = 0; step < rows[i].steps; step++)
            cr_assert_eq(read(ends[0], &byte, 1), 1, "%s", rows[i].faults);
        if (rows[i].signal == SIGKILL) {
            const int woken = poll(&(struct pollfd){.fd = ends[0], .events = POLLIN}, 1, 200);
            kill(worker, SIGKILL);
            cr_assert_eq(woken, 0, "%s", rows[i].faults);
        }
        int status;
        cr_assert_eq(waitpid(worker, &status, 0), worker);
        cr_assert_eq(WTERMSIG(status), rows[i].signal, "%s", rows[i].faults);
        close(ends[0]);
    }
}

Test(faults, cuda_may_not_start)
{
    static const struct {
        const char *faults;
        cudaError_t code;
        int driver_version;
    } rows[] = {
        {"no-driver", cudaErrorInsufficientDriver, 0},
        {"stub-driver", cudaErrorStubLibrary, 0},
        {"old-driver", cudaErrorInsufficientDriver, 11040},
        {"fabric-down", cudaErrorSystemNotReady, CUDART_VERSION},
        {"hidden,gpu0", cudaErrorNoDevice, CUDART_VERSION},
    };
    for (size_t i = 0; i < COUNT_OF(rows); i++) {
        int count = -1, version;
        sim_use("single-h100", rows[i].faults);
        cr_assert_eq(cudaGetDeviceCount(&count), rows[i].code);
        MUST(cudaDriverGetVersion(&version));
        cr_assert(count == -1 && version == rows[i].driver_version, "%s", rows[i].faults);
    }
}

Test(faults, a_gpu_may_be_unfit_for_use)
{
    int can;
    size_t free_bytes, total_bytes;
    void *pointer;
    sim_use("hgx-h100", "exclusive,gpu1;mig,gpu2;low-memory,gpu0,100;no-peer-access,gpu0,gpu3;"
                        "enable-fails,gpu0,gpu4");
    cr_assert_eq(cudaSetDevice(1), cudaErrorDevicesUnavailable);
    for (int peer = 2; peer <= 4; peer++) {
        MUST(cudaDeviceCanAccessPeer(&can, 0, peer));
        cr_assert_eq(can, peer == 4);
    }
    cr_assert_eq(cudaDeviceEnablePeerAccess(4, 0), cudaErrorMapBufferObjectFailed);
    MUST(cudaMemGetInfo(&free_bytes, &total_bytes));
    cr_assert_eq(free_bytes, 100 * MIB);
    cr_assert_eq(cudaMalloc(&pointer, 100 * MIB + 1), cudaErrorMemoryAllocation);
    MUST(cudaMalloc(&pointer, 100 * MIB));
}

static nvmlDevice_t handle_of(int gpu)
{
    nvmlDevice_t device;
    cr_assert_eq(nvmlInit_v2(), NVML_SUCCESS);
    cr_assert_eq(nvmlDeviceGetHandleByPciBusId_v2(sim_pci_address(gpu), &device), NVML_SUCCESS);
    return device;
}

static unsigned long long field_of(int gpu, unsigned id)
{
    nvmlFieldValue_t field = {.fieldId = id};
    cr_assert_eq(nvmlDeviceGetFieldValues(handle_of(gpu), 1, &field), NVML_SUCCESS);
    cr_assert_eq(field.nvmlReturn, NVML_SUCCESS);
    return field.valueType == NVML_VALUE_TYPE_UNSIGNED_INT ? field.value.uiVal : field.value.ullVal;
}

Test(faults, nvml_shows_links_and_their_errors)
{
    rig_open_ready("hgx-h100", "nvlink-down,gpu2;link-errors,gpu1;pcie-narrow,gpu0");
    cr_assert_eq(field_of(2, NVML_FI_DEV_NVSWITCH_CONNECTED_LINK_COUNT), 17);
    cr_assert_eq(field_of(2, NVML_FI_DEV_NVLINK_GET_STATE), 0);
    cr_assert_eq(field_of(3, NVML_FI_DEV_NVSWITCH_CONNECTED_LINK_COUNT), 18);

    const unsigned long long before = field_of(1, NVML_FI_DEV_NVLINK_ERROR_DL_REPLAY);
    rig_gbps(forward);
    cr_assert_gt(field_of(1, NVML_FI_DEV_NVLINK_ERROR_DL_REPLAY), before);
    cr_assert_eq(field_of(0, NVML_FI_DEV_NVLINK_ERROR_DL_REPLAY), before);

    unsigned idle, loaded, width;
    nvmlDeviceGetCurrPcieLinkGeneration(handle_of(0), &idle);
    MUST(rig_enqueue((rig_flow){SIM_CE, 8, 0, 0, 0}, LARGE));
    nvmlDeviceGetCurrPcieLinkGeneration(handle_of(0), &loaded);
    nvmlDeviceGetCurrPcieLinkWidth(handle_of(0), &width);
    cr_assert(idle == 1 && loaded == 5 && width == 8);
}

Test(faults, nvml_shows_who_else_is_there_and_who_is_not)
{
    sim_use("hgx-h100", "busy,gpu0;throttled,gpu1;missing,gpu2;hidden,gpu3");
    unsigned processes = 0;
    cr_assert_eq(nvmlDeviceGetComputeRunningProcesses_v3(handle_of(1), &processes, NULL),
                 NVML_SUCCESS);
    cr_assert_eq(nvmlDeviceGetComputeRunningProcesses_v3(handle_of(0), &processes, NULL),
                 NVML_ERROR_INSUFFICIENT_SIZE);
    unsigned long long events;
    nvmlDeviceGetCurrentClocksEventReasons(handle_of(1), &events);
    cr_assert(events & nvmlClocksThrottleReasonHwThermalSlowdown);
    nvmlDevice_t device;
    cr_assert_eq(nvmlDeviceGetHandleByPciBusId_v2(sim_pci_address(2), &device),
                 NVML_ERROR_GPU_IS_LOST);
    cr_assert_eq(nvmlDeviceGetHandleByPciBusId_v2(sim_pci_address(3), &device),
                 NVML_ERROR_NO_PERMISSION);

    cr_assert_not_null(p2pb_system_nvml_function("nvmlInit_v2"));
    sim_use("hgx-h100", "no-nvml");
    cr_assert_null(p2pb_system_nvml_function("nvmlInit_v2"));
}
