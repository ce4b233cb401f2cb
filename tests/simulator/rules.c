/* Each rule of the simulated node is broken, and seen caught. */
#include "rig.h"

#include <nvml.h>
#include <system/system.h>

static const rig_flow engine_copy = {SIM_CE, 0, 1, 0, 0};
static const rig_flow kernel_copy = {SIM_SM, 0, 1, 0, 0};

static void open_cold(void)
{
    sim_catch_violations();
    rig_open(THREE_GPUS, NULL);
    MUST(cudaSetDevice(0));
}

static void open_ready(void)
{
    sim_catch_violations();
    rig_open_ready(THREE_GPUS, NULL);
    MUST(cudaSetDevice(0));
}

static cudaError_t fill(int gpu, int lane, void *target, uint64_t bytes)
{
    return rig_launch(gpu, lane, P2PB_KERNEL_fill, FULL_GRID, P2PB_COPY_THREADS,
                      (p2pb_kernel_arguments){.target = target, .bytes = bytes});
}

TestSuite(rules, .init = open_ready);
TestSuite(cold_rules, .init = open_cold);

Test(cold_rules, a_kernel_needs_access_in_its_own_direction_and_the_error_sticks)
{
    rig_enable(1, 0);
    ASSERT_CAUGHT("no-access", cudaErrorIllegalAddress, rig_enqueue(kernel_copy, MIB));
    cr_assert_eq(cudaGetLastError(), cudaErrorIllegalAddress);
    cr_assert_eq(cudaGetLastError(), cudaErrorIllegalAddress);
    cr_assert_eq(cudaSetDevice(2), cudaErrorIllegalAddress);
}

Test(cold_rules, an_ordinary_error_lasts_until_it_is_read)
{
    cr_assert_eq(cudaDeviceDisablePeerAccess(1), cudaErrorPeerAccessNotEnabled);
    rig_enable(0, 1);
    cr_assert_eq(cudaDeviceEnablePeerAccess(1, 0), cudaErrorPeerAccessAlreadyEnabled);
    MUST(cudaSetDevice(0));
    cr_assert_eq(cudaGetLastError(), cudaErrorPeerAccessAlreadyEnabled);
    MUST(cudaGetLastError());
}

Test(cold_rules, a_kernel_may_not_load_behind_a_gate)
{
    rig_shut_gate(0);
    ASSERT_CAUGHT("shut-gate", cudaErrorNotPermitted, fill(0, 0, rig[0].inbox, MIB));
}

Test(cold_rules, a_kernel_may_not_load_while_another_spins)
{
    const p2pb_kernel_arguments wait = {
        .source = rig[0].inbox, .target = rig[0].outbox, .seed = 1, .timeout_ns = 1000000000};
    MUST(rig_launch(0, 0, P2PB_KERNEL_pingpong, 1, 1, wait));
    ASSERT_CAUGHT("lazy-loading", cudaErrorNotPermitted, fill(0, 1, rig[0].inbox + MIB, MIB));
}

Test(cold_rules, a_staged_copy_may_not_wait_behind_a_gate)
{
    rig_shut_gate(0);
    ASSERT_CAUGHT("shut-gate", cudaErrorNotPermitted, rig_enqueue(engine_copy, MIB));
}

static cudaGraphExec_t capture_copies(int count, cudaGraph_t *graph)
{
    cudaGraphExec_t executable;
    MUST(cudaStreamBeginCapture(rig[0].streams[0], cudaStreamCaptureModeThreadLocal));
    for (int i = 0; i < count; i++)
        MUST(rig_enqueue(engine_copy, LARGE));
    MUST(cudaStreamEndCapture(rig[0].streams[0], graph));
    MUST(cudaGraphInstantiate(&executable, *graph, 0));
    return executable;
}

Test(rules, what_can_block_may_not_happen_behind_a_gate)
{
    static char pageable[64];
    void *pointer;
    cudaStream_t stream;
    cudaGraph_t graph;
    cudaGraphExec_t executable = capture_copies(1, &graph);
    rig_shut_gate(0);
    const cudaError_t answers[] = {
        cudaMalloc(&pointer, MIB),
        cudaFree(rig[2].outbox),
        cudaHostRegister(pageable, sizeof pageable, 0),
        cudaHostUnregister(rig[2].report),
        cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking),
        cudaDeviceEnablePeerAccess(1, 0),
        cudaDeviceDisablePeerAccess(1),
        cudaMemcpyAsync(pageable, rig[0].inbox, sizeof pageable, cudaMemcpyDefault,
                        rig[0].streams[1]),
        cudaGraphLaunch(executable, rig[0].streams[0]),
        cudaGraphInstantiate(&executable, graph, 0),
    };
    int count = 0;
    for (; count < (int)(sizeof answers / sizeof answers[0]); count++)
        cr_assert_eq(answers[count], cudaErrorNotPermitted, "call %d", count);
    assert_broke("shut-gate");
    *rig_gate_word = 1;
    MUST(cudaMalloc(&pointer, MIB));
    cr_assert_eq(sim_violation_count(), count);
}

Test(rules, the_queue_behind_a_gate_is_finite)
{
    for (int i = 0; i < 1100; i++)
        MUST(rig_enqueue(engine_copy, 64 * MIB));
    rig_drain();
    rig_shut_gate(0);
    for (int i = 0; i < 999; i++)
        MUST(rig_enqueue(engine_copy, 16));
    ASSERT_CAUGHT("shut-gate", cudaErrorNotPermitted, rig_enqueue(engine_copy, 16));
}

Test(rules, an_event_belongs_to_one_device)
{
    ASSERT_CAUGHT("wrong-device", cudaErrorInvalidResourceHandle,
                  cudaEventRecord(rig[1].start, rig[0].streams[0]));
}

Test(rules, two_devices_have_no_common_clock)
{
    float ms;
    for (int gpu = 0; gpu < 2; gpu++)
        MUST(cudaEventRecord(rig[gpu].start, rig[gpu].streams[0]));
    rig_drain();
    ASSERT_CAUGHT("wrong-device", cudaErrorInvalidResourceHandle,
                  cudaEventElapsedTime(&ms, rig[0].start, rig[1].start));
}

Test(rules, an_event_has_no_time_until_it_is_reached)
{
    float ms;
    MUST(rig_enqueue(engine_copy, LARGE));
    MUST(cudaEventRecord(rig[0].start, rig[0].streams[0]));
    cr_assert_eq(cudaEventElapsedTime(&ms, rig[0].start, rig[0].start), cudaErrorNotReady);
    ASSERT_CAUGHT("unrecorded", cudaErrorInvalidResourceHandle,
                  cudaEventElapsedTime(&ms, rig[0].start, rig[0].stop));
}

Test(rules, a_stream_may_not_wait_for_an_unrecorded_event)
{
    ASSERT_CAUGHT("unrecorded", cudaErrorInvalidResourceHandle,
                  cudaStreamWaitEvent(rig[1].streams[0], rig[0].start, 0));
}

Test(rules, a_kernel_goes_to_the_current_device)
{
    rig[0].streams[0] = rig[1].streams[0];
    ASSERT_CAUGHT("wrong-device", cudaErrorInvalidResourceHandle, fill(0, 0, rig[0].inbox, MIB));
}

Test(rules, a_peer_copy_names_the_true_owners)
{
    ASSERT_CAUGHT("wrong-device", cudaErrorInvalidValue,
                  cudaMemcpyPeerAsync(rig[1].inbox, 0, rig[0].outbox, 1, MIB, rig[0].streams[0]));
}

Test(rules, a_copy_is_driven_by_one_of_its_ends)
{
    ASSERT_CAUGHT("wrong-device", cudaErrorInvalidValue,
                  rig_enqueue((rig_flow){SIM_CE, 0, 1, 2, 0}, MIB));
}

Test(rules, a_peer_copy_cannot_be_captured)
{
    cudaGraph_t graph;
    MUST(cudaStreamBeginCapture(rig[0].streams[0], cudaStreamCaptureModeGlobal));
    ASSERT_CAUGHT("capture", cudaErrorStreamCaptureUnsupported,
                  cudaMemcpyPeerAsync(rig[1].inbox, 1, rig[0].outbox, 0, MIB, rig[0].streams[0]));
    cr_assert_eq(cudaStreamEndCapture(rig[0].streams[0], &graph),
                 cudaErrorStreamCaptureInvalidated);
}

Test(rules, a_graph_runs_what_was_captured_on_its_own_device)
{
    cudaGraph_t graph;
    cudaGraphExec_t executable = capture_copies(3, &graph);
    MUST(cudaStreamQuery(rig[0].streams[0]));
    size_t count = 0;
    MUST(cudaGraphGetNodes(graph, NULL, &count));
    cr_assert_eq(count, 3);
    MUST(cudaGraphDestroy(graph));

    const double start = sim_seconds();
    MUST(cudaGraphLaunch(executable, rig[0].streams[0]));
    rig_drain();
    ASSERT_NEAR(3 * (double)LARGE / 1e9 / (sim_seconds() - start), 397.5, 0.03);
    ASSERT_CAUGHT("wrong-device", cudaErrorInvalidValue,
                  cudaGraphLaunch(executable, rig[1].streams[0]));
}

Test(rules, reading_what_is_still_being_written_is_a_race)
{
    const rig_flow pull = {SIM_CE, 0, 1, 1, 0};
    MUST(fill(0, 0, rig[0].outbox, LARGE));
    MUST(cudaEventRecord(rig[0].stop, rig[0].streams[0]));
    MUST(cudaStreamWaitEvent(rig[1].streams[0], rig[0].stop, 0));
    MUST(rig_enqueue(pull, LARGE));
    rig_drain();

    MUST(fill(0, 0, rig[0].outbox, LARGE));
    MUST(rig_enqueue(pull, LARGE));
    ASSERT_CAUGHT("race", cudaSuccess, cudaStreamSynchronize(rig[1].streams[0]));
}

Test(rules, so_is_writing_it_even_beyond_the_bytes_that_are_moved)
{
    MUST(rig_enqueue(engine_copy, LARGE));
    MUST(fill(1, 0, rig[1].inbox + LARGE - MIB, MIB));
    ASSERT_CAUGHT("race", cudaSuccess, cudaStreamSynchronize(rig[1].streams[0]));
}

Test(rules, so_is_a_host_thread_that_looks_too_early)
{
    const int host = sim_gpu_count();
    MUST(rig_enqueue((rig_flow){SIM_CE, 0, host, 0, 0}, LARGE));
    p2pb_host_kernels[P2PB_KERNEL_check]((p2pb_kernel_arguments){
        .target = rig[host].inbox, .bytes = MIB, .report = rig[host].report});
    assert_broke("race");
}

Test(rules, a_peer_stays_enabled_under_running_work)
{
    MUST(rig_enqueue(kernel_copy, 64 * MIB));
    ASSERT_CAUGHT("peer-in-use", cudaErrorIllegalAddress, cudaDeviceDisablePeerAccess(1));
}

Test(rules, memory_outlives_a_peers_work_on_it)
{
    MUST(rig_enqueue(engine_copy, LARGE));
    ASSERT_CAUGHT("memory-in-use", cudaErrorIllegalAddress, cudaFree(rig[1].outbox));
}

Test(rules, host_memory_is_unregistered_before_it_is_freed)
{
    p2pb_system_free(rig_gate_word, sizeof *rig_gate_word);
    assert_broke("memory-in-use");
}

Test(rules, a_kernel_cannot_touch_unregistered_memory)
{
    MUST(cudaHostUnregister(rig_gate_word));
    ASSERT_CAUGHT("unregistered", cudaErrorIllegalAddress,
                  fill(0, 0, rig_gate_word, sizeof *rig_gate_word));
}

Test(rules, only_a_cpu_may_run_past_the_registered_part)
{
    bool placed;
    char *memory = p2pb_system_allocate(0, 2 * MIB, &placed, NULL);
    MUST(cudaHostRegister(memory, MIB, cudaHostRegisterMapped));
    p2pb_host_kernels[P2PB_KERNEL_fill](
        (p2pb_kernel_arguments){.target = memory, .bytes = 2 * MIB});
    ASSERT_CAUGHT("out-of-bounds", cudaErrorIllegalAddress, fill(0, 0, memory, 2 * MIB));
}

Test(rules, a_host_thread_cannot_touch_a_gpu)
{
    p2pb_host_kernels[P2PB_KERNEL_fill](
        (p2pb_kernel_arguments){.target = rig[0].inbox, .bytes = MIB});
    assert_broke("no-access");
}

Test(rules, the_whole_range_of_a_copy_is_checked)
{
    ASSERT_CAUGHT("out-of-bounds", cudaErrorInvalidValue,
                  rig_enqueue((rig_flow){SIM_CE, 0, 1, 0, RIG_STREAMS - 1}, LARGE + 1));
}

Test(rules, the_whole_range_of_a_kernel_is_checked)
{
    ASSERT_CAUGHT("out-of-bounds", cudaErrorIllegalAddress,
                  fill(0, 0, rig[0].inbox, RIG_STREAMS * LARGE + 1));
}

Test(rules, a_thread_stays_within_its_allocations)
{
    const p2pb_kernel_arguments order = {
        .source = rig[0].inbox, .target = rig_gate_word, .leads = 1};
    MUST(rig_launch(0, 0, P2PB_KERNEL_order, 1, 1, order));
    ASSERT_CAUGHT("out-of-bounds", cudaErrorIllegalAddress, cudaDeviceSynchronize());
}

Test(rules, vectors_are_aligned)
{
    ASSERT_CAUGHT("misaligned", cudaErrorMisalignedAddress, fill(0, 0, rig[0].inbox + 8, MIB));
}

Test(rules, a_block_keeps_to_the_kernels_bounds)
{
    const p2pb_kernel_arguments none = {.target = rig[0].inbox};
    ASSERT_CAUGHT("launch-shape", cudaErrorInvalidConfiguration,
                  rig_launch(0, 0, P2PB_KERNEL_fill, 1, P2PB_COPY_THREADS + 1, none));
}

Test(rules, bulk_stages_fit_the_shared_memory)
{
    const p2pb_kernel_arguments copy = {.source = rig[0].outbox,
                                        .target = rig[0].inbox,
                                        .bytes = MIB,
                                        .stages = 4,
                                        .stage_bytes = 4096};
    ASSERT_CAUGHT("bulk-copy", cudaErrorIllegalAddress,
                  rig_launch(0, 0, P2PB_KERNEL_copy_bulk, 1, 1, copy));
}

Test(rules, the_default_stream_is_not_used)
{
    ASSERT_CAUGHT("default-stream", cudaErrorInvalidResourceHandle,
                  cudaEventRecord(rig[0].start, NULL));
}

Test(rules, a_destroyed_handle_is_not_used)
{
    MUST(cudaStreamDestroy(rig[0].streams[0]));
    MUST(cudaEventDestroy(rig[0].start));
    ASSERT_CAUGHT("destroyed", cudaErrorInvalidResourceHandle, cudaStreamQuery(rig[0].streams[0]));
    cr_assert_eq(cudaEventQuery(rig[0].start), cudaErrorInvalidResourceHandle);
}

Test(rules, a_device_exists_and_is_not_its_own_peer)
{
    int value;
    ASSERT_CAUGHT("argument", cudaErrorInvalidDevice,
                  cudaDeviceGetP2PAttribute(&value, cudaDevP2PAttrNativeAtomicSupported, 1, 1));
    cr_assert_eq(cudaSetDevice(3), cudaErrorInvalidDevice);
}

Test(rules, what_is_not_simulated_gets_no_invented_answer)
{
    int value;
    ASSERT_CAUGHT("not-simulated", cudaErrorInvalidValue,
                  cudaDeviceGetAttribute(&value, cudaDevAttrMaxTexture1DWidth, 0));
}

Test(rules, nvml_is_opened_first)
{
    cr_assert_eq(nvmlShutdown(), NVML_ERROR_UNINITIALIZED);
    assert_broke("nvml-closed");
}
