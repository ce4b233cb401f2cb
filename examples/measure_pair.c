/* Measures two devices, by default gpu0 and gpu1, and prints their P2PCapabilityInfo. */
#include <p2pbench/p2pbench.h>
#include <stdio.h>

static int measure_pair(p2pb_run *run, const char *source, const char *target, p2pb_error *error)
{
    const int from = p2pb_run_find_device(run, source);
    const int to = p2pb_run_find_device(run, target);
    if (from == P2PB_NO_DEVICE || to == P2PB_NO_DEVICE)
        return p2pb_fail(error, P2PB_BAD_INPUT, "there is no %s; CUDA: %s",
                         from == P2PB_NO_DEVICE ? source : target, run->runtime.status_message);

    char devices[160];
    snprintf(devices, sizeof devices, "%s,%s", source, target);
    const p2pb_plan_options options = {.profile = P2PB_QUICK, .devices = devices};
    if (p2pb_plan(run, &options, error) != 0 || p2pb_measure(run, NULL, error) != 0)
        return -1;

    const p2pb_capability_info info = p2pb_capability_of(run, from, to);
    if (info.basis != P2PB_BASIS_MEASURED)
        return p2pb_fail(error, P2PB_CUDA, "%s to %s failed or was not measured", source, target);
    printf("%s to %s: %.1f GB/s, %.0f ns, peer access %s, atomics %s\n", source, target,
           info.estimated_bandwidth_gbps, info.estimated_latency_ns, info.is_enabled ? "on" : "off",
           info.atomics_supported ? "work" : "do not work");
    return 0;
}

int main(int argc, char **argv)
{
    p2pb_error error = {0};
    p2pb_run *run = p2pb_probe(&error);
    if (run)
        measure_pair(run, argc > 1 ? argv[1] : "gpu0", argc > 2 ? argv[2] : "gpu1", &error);
    p2pb_run_destroy(run);
    if (error.status != P2PB_OK)
        fprintf(stderr, "%s\n", error.message);
    return error.status != P2PB_OK;
}
