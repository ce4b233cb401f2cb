/* The probe on the real machine, with or without a GPU. */
#include <p2pbench/probe.h>

#include <criterion/criterion.h>
#include <stdlib.h>

Test(probe, describes_this_host)
{
    p2pb_run *run = p2pb_probe_host(NULL);
    cr_assert(run && run->gpu_count == 0 && run->device_count > 0);
    cr_expect_eq(run->origin, P2PB_MEASURED);
    cr_expect(run->host[0] && p2pb_property_get(&run->configuration, "kernel"));
    cr_expect_eq(strlen(run->started), strlen("2027-01-02T08:00:00Z"));
    for (int index = 0; index < run->device_count; index++) {
        const p2pb_device *host = &run->devices[index];
        cr_expect(host->name[0] && host->device_id[0] && host->architecture[0]);
        cr_expect_eq(host->status, P2PB_DEVICE_AVAILABLE);
        cr_expect_gt(host->available_memory_bytes, 0);
        cr_expect_eq(p2pb_run_path(run, index, index)->path_class, P2PB_CLASS_LOCAL);
        cr_expect_eq(p2pb_run_path(run, 0, index)->native_atomics, P2PB_YES);
    }
    p2pb_run_destroy(run);
}

Test(probe, without_a_gpu_says_why_and_keeps_the_host)
{
    setenv("CUDA_VISIBLE_DEVICES", "", 1);
    setenv("CUDA_DEVICE_MAX_CONNECTIONS", "1", 1);
    p2pb_run *run = p2pb_probe(NULL);
    cr_assert(run && run->gpu_count == 0 && run->device_count > 0);
    p2pb_probe_runtime(run);
    const p2pb_cuda_runtime_info *runtime = &run->runtime;
    cr_expect(!runtime->supports_streams && !runtime->supports_memory);
    cr_expect_geq(runtime->runtime_version, 12000);
    cr_expect(runtime->vendor_dependency_available ||
                  strstr(runtime->status_message, "Install the driver") ||
                  strstr(runtime->status_message, "stub"),
              "%s", runtime->status_message);
    cr_expect_str_eq(getenv("CUDA_DEVICE_MAX_CONNECTIONS"), "32");
    p2pb_run_destroy(run);
}

Test(probe, identity_names_the_host_and_no_device)
{
    p2pb_run *run = p2pb_probe_identity(NULL);
    cr_assert(run);
    cr_expect(run->device_count == 0 && run->host[0] && run->started[0]);
    p2pb_run_destroy(run);
}
