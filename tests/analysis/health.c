/* What the driver says of memory, fabric, links and Xids, and the checks that follow from it. */
#include "judging.h"

#include "core/base.h"
#include "probe/monitor.h"

#include <criterion/criterion.h>
#include <p2pbench/probe.h>
#include <p2pbench/topology.h>
#include <support/command.h>

#define GUEST(base, more) "{\"base\": \"" base "\", \"node\": {\"virtual_machine\": true" more "}}"
#define FOUR_H100 "{\"base\": \"hgx-h100\", \"node\": {\"gpu_count\": 4}}"

/* A letter for each of nvlink, pcie, errors, memory and fabric: Passed, Failed, Untested or '-'. */
static const char *states(const p2pb_verdict *verdict, size_t gpu)
{
    static const char letters[] = {[P2PB_CHECK_UNTESTED] = 'U',
                                   [P2PB_CHECK_NOT_APPLICABLE] = '-',
                                   [P2PB_CHECK_PASSED] = 'P',
                                   [P2PB_CHECK_FAILED] = 'F'};
    static char text[6];
    cr_assert_lt(gpu, verdict->gpu_count);
    for (int kind = P2PB_CHECK_NVLINK; kind <= P2PB_CHECK_FABRIC; kind++) {
        const p2pb_check *check = &verdict->gpus[gpu].checks[kind];
        cr_expect(check->reason[0], "%s has no reason", p2pb_check_name(kind));
        cr_expect(check->state != P2PB_CHECK_UNTESTED || strchr(check->reason, ';'),
                  "no remedy: %s", check->reason);
        text[kind - P2PB_CHECK_NVLINK] = letters[check->state];
    }
    return text;
}

typedef struct {
    const char *node;
    const char *fault;
    const char *first; /* the states of gpu1, or of a lone GPU */
    const char *rest;
} state_case;

static void expect_states(const state_case *rows, size_t count)
{
    static const p2pb_plan_options plain = {.benchmarks = "copy.ce.write"};
    for (const state_case *row = rows; row < rows + count; row++) {
        const p2pb_verdict *verdict = judge(simulate(row->node, row->fault, &plain), NULL);
        cr_assert_gt(verdict->gpu_count, 0);
        for (size_t gpu = 0; gpu < verdict->gpu_count; gpu++) {
            const char *expected = gpu == 1 || !row->rest ? row->first : row->rest;
            cr_expect_str_eq(states(verdict, gpu), expected, "%s with %s: gpu%zu is %s, not %s",
                             row->node, row->fault, gpu, states(verdict, gpu), expected);
        }
    }
}

Test(health_checks, a_healthy_node_has_none_untested)
{
    static const state_case rows[] = {
        {"hgx-h100", "", "PPPPP", NULL},
        {"hgx-b200", "", "PPPPP", NULL},
        {"single-h100", "", "PPPPP", NULL},
        {"gb200-tray", "", "P-PPP", NULL},
        {"gh200", "", "P-PP-", NULL},
        {"dgx1-v100", "", "PPPP-", NULL},
        {"dgx2-v100", "", "PPPP-", NULL},
        {"pcie-2socket", "", "-PPP-", NULL},
        {"geforce-no-p2p", "", "-PP--", NULL},
        {"rtx5090-x2", "", "-PP--", NULL},
        {"{\"base\": \"hgx-h100\", \"node\": {\"driver\": \"535.216.03\"}}", "", "PPPPP", NULL},
    };
    expect_states(rows, COUNT_OF(rows));
}

Test(health_checks, what_could_not_be_read_is_untested)
{
    static const state_case rows[] = {
        {FOUR_H100, "no-nvml", "UUUUU", NULL},
        {"rtx5090-x2", "no-nvml", "-UUU-", NULL},
        {FOUR_H100, "no-counters;link-errors,gpu1", "PPUPP", NULL},
        {FOUR_H100, "no-events;xid,gpu1,79", "PPUPP", NULL},
        {FOUR_H100, "busy,gpu1", "PUUPP", "PPPPP"},
        {FOUR_H100, "mig,gpu1", "-UUPP", "PPPPP"},
        {FOUR_H100, "missing,gpu1", "PPPPP", NULL},
        {"gh200", "missing,gpu1", "U-PP-", NULL},
        {"{\"base\": \"single-h100\", \"model\": {\"ecc_off\": true}}", "", "PPPUP", NULL},
        {"{\"base\": \"gh200\", \"node\": {\"driver\": \"550.54.15\"}}", "", "P-UP-", NULL},
    };
    expect_states(rows, COUNT_OF(rows));
}

Test(health_checks, a_fault_fails_one_check_of_one_gpu)
{
    static const state_case rows[] = {
        {FOUR_H100, "nvlink-down,gpu1", "FPPPP", "PPPPP"},
        {FOUR_H100, "pcie-narrow,gpu1", "PFPPP", "PPPPP"},
        {FOUR_H100, "link-errors,gpu1", "PPFPP", "PPPPP"},
        {FOUR_H100, "xid,gpu1,79", "PPFPP", "PPPPP"},
        {FOUR_H100, "ecc,gpu1", "PPPFP", "PPPPP"},
        {FOUR_H100, "fabric-failed,gpu1", "PPPPF", "PPPPP"},
        {"{\"base\": \"dgx1-v100\", \"node\": {\"driver\": \"535.216.03\"}}", "needs-reset,gpu1",
         "PPPF-", "PPPP-"},
        {"gh200", "link-errors,gpu1", "P-FP-", "P-PP-"},

        {"rtx5090-x2", "needs-reset,gpu1", "-PPF-", "-PP--"},
    };
    expect_states(rows, COUNT_OF(rows));
}

Test(health_checks, a_log_is_judged_on_what_it_holds)
{
    p2pb_run *run = blank_run(2);
    add_figure(run, "copy.ce.write", 0, 1, 20);
    cr_expect_str_eq(states(judge(run, NULL), 0), "-----");
    for (int gpu = 0; gpu < 2; gpu++) {
        TEXT_SET(run->devices[gpu].name, "NVIDIA H100 80GB HBM3");
        run->devices[gpu].wiring.nvlinks_active = run->devices[gpu].wiring.nvlinks_to_switch =
            18 - gpu;
    }
    p2pb_topology_resolve(run);
    cr_expect_str_eq(states(judge(run, NULL), 0), "P----");
    cr_expect_str_eq(states(judge(run, NULL), 1), "F----");
}

Test(gpu_health, memory_and_fabric_faults_are_named)
{
    static const scenario rows[] = {
        {FOUR_H100, "ecc,gpu3", "fail: fail gpu-unhealthy gpu3", "57 uncorrected ECC errors"},
        {FOUR_H100, "remap-failed,gpu3", "fail: fail gpu-unhealthy gpu3", "a failed row remap"},
        {FOUR_H100, "remap-pending,gpu3", "warn: warn gpu-unhealthy gpu3", "a pending remap"},
        {"dgx1-v100", "remap-pending,gpu3", "warn: warn gpu-unhealthy gpu3", "a pending remap"},
        {FOUR_H100, "needs-reset,gpu3", "fail: fail gpu-unhealthy gpu3", "for a reset"},
        {FOUR_H100, "fabric-failed,gpu3", "fail: fail fabric-unhealthy gpu3", "failed to register"},
        {FOUR_H100, "fabric-degraded,gpu3", "fail: fail fabric-unhealthy gpu3",
         "reports degraded bandwidth\n"},
        {0},
    };
    expect_scenarios(rows, NULL);
}

Test(gpu_health, an_xid_counts_unless_a_process_can_cause_it)
{
    static const scenario rows[] = {
        {"rtx5090-x2", "xid,gpu1,79", "fail: fail gpu-unhealthy gpu1", "gpu1 raised Xid 79 during"},
        {"rtx5090-x2", "xid,gpu1,63", "warn: warn gpu-unhealthy gpu1", "Xid 63"},
        {"rtx5090-x2", "xid,gpu1,45", "pass", ""},
        {0},
    };
    expect_scenarios(rows, NULL);
}

Test(gpu_health, every_field_of_the_fabric_mask_counts)
{
    static const struct {
        uint64_t mask;
        const char *words;
    } rows[] = {{0x1a6, "a route in recovery"},
                {0x19a, "an unhealthy route"},
                {0x16a, "an access timeout"},
                {0x4aa, "no partition"},
                {0x9aa, "a wrong configuration"}};
    p2pb_run *run = simulate("single-h100", NULL, NULL);
    for (size_t i = 0; i < COUNT_OF(rows); i++) {
        run->devices[0].health.fabric.health_mask = rows[i].mask;
        EXPECT_OUTLINE(judge(run, NULL), "fail: fail fabric-unhealthy gpu0");
        EXPECT_TEXT(judge(run, NULL), rows[i].words);
    }
    run->devices[0].health.fabric =
        (p2pb_fabric_health){.registration = P2PB_REGISTRATION_NOT_STARTED};
    EXPECT_OUTLINE(judge(run, NULL), "fail: fail fabric-unhealthy gpu0");
    run->devices[0].health.fabric.registration = P2PB_REGISTRATION_IN_PROGRESS;
    EXPECT_OUTLINE(judge(run, NULL), "warn: warn fabric-unhealthy gpu0");
}

Test(gpu_health, a_fabric_that_is_not_ready_fails_with_its_own_advice)
{
    const p2pb_run *run = input_parse(input_from_run(simulate("hgx-h100", "fabric-down", NULL)));
    const p2pb_verdict *verdict = judge(run, NULL);
    cr_assert(run->runtime.fabric_not_ready && verdict->level == P2PB_FAIL);
    cr_expect_str_eq(verdict->findings[0].code, "fabric-unhealthy");
    cr_expect(strstr(verdict->findings[0].advice, "Start Fabric Manager"));
}

Test(link_health, a_finding_names_the_link_and_its_far_end)
{
    static const scenario rows[] = {
        {FOUR_H100, "nvlink-down,gpu3", "fail: fail nvlink-down gpu3",
         "link 0 to NVSwitch is down"},
        {"gh200", "nvlink-down,gpu3", "fail: fail nvlink-down gpu0 gpu3",
         "gpu0's link 12 to gpu3 is down; gpu3's link 0 to gpu0 is down"},
        {"gh200", "link-recoveries,gpu3", "fail: fail link-errors gpu3", "on link 0 to gpu0"},
        {"dgx1-v100", "link-recoveries,gpu0", "fail: fail link-errors gpu0", "on link 0 to gpu1"},
        {"hgx-b200", "link-recoveries,gpu3", "fail: fail link-errors gpu3",
         "50 NVLink recovery errors on link 0 to NVSwitch"},
        {"gh200", "c2c-down,gpu2", "fail: fail nvlink-down gpu2", "link 0 to its CPU is down"},
        {0},
    };
    expect_scenarios(rows, NULL);
}

Test(link_health, one_error_counts_as_its_counter_says)
{
    static const p2pb_plan_options two = {.devices = "gpu0,gpu1"};
    static const scenario rows[] = {
        {FOUR_H100, "one-error,gpu1,161", "fail: fail link-errors gpu1",
         "1 NVLink replay error on"},
        {FOUR_H100, "one-error,gpu1,163", "warn: warn link-errors gpu1", "1 NVLink CRC"},
        {FOUR_H100, "one-error,gpu1,94", "pass", ""},
        {"gb200-tray", "one-error,gpu1,219", "fail: fail link-errors gpu1", "NVLink effective"},
        {"gb200-tray", "one-error,gpu1,206", "fail: fail link-errors gpu1", "NVLink packet"},
        {"gb200-tray", "one-error,gpu1,207", "fail: fail link-errors gpu1", "NVLink packet"},
        {"gb200-tray", "one-error,gpu1,209", "fail: fail link-errors gpu1", "NVLink packet"},
        {"gb200-tray", "one-error,gpu1,210", "fail: fail link-errors gpu1", "NVLink packet"},
        {"gb200-tray", "one-error,gpu1,231", "pass", ""},
        {0},
    };
    expect_scenarios(rows, &two);
}

Test(link_health, rates_have_their_limits)
{
    static const struct {
        p2pb_counter_kind kind;
        int seconds;
        int64_t increase;
        p2pb_level level;
    } rows[] = {
        {P2PB_COUNTER_PCIE_REPLAY, 7, 31, P2PB_PASS},
        {P2PB_COUNTER_PCIE_REPLAY, 7, 32, P2PB_WARN},
        {P2PB_COUNTER_PCIE_REPLAY, 600, 300, P2PB_PASS},
        {P2PB_COUNTER_PCIE_REPLAY, 7, 700, P2PB_FAIL},
        {P2PB_COUNTER_NVLINK_CRC, 7, 699, P2PB_WARN},
        {P2PB_COUNTER_NVLINK_CRC, 7, 700, P2PB_FAIL},
        {P2PB_COUNTER_C2C_CRC, 7, 70, P2PB_PASS},
        {P2PB_COUNTER_C2C_CRC, 7, 71, P2PB_WARN},
        {P2PB_COUNTER_C2C_REPLAY, 7, 700, P2PB_FAIL},
    };
    p2pb_run *run = simulate("single-h100", NULL, NULL);
    for (size_t i = 0; i < COUNT_OF(rows); i++) {
        run->measure_seconds = rows[i].seconds;
        run->devices[0].health.counters[rows[i].kind].increase = rows[i].increase;
        cr_expect_eq(judge(run, NULL)->level, rows[i].level, "row %zu", i);
        run->devices[0].health.counters[rows[i].kind].increase = 0;
    }
}

Test(link_health, unwired_c2c_links_are_no_fault)
{
    p2pb_run *run = simulate("gb200-tray", NULL, NULL);
    for (int gpu = 0; gpu < run->gpu_count; gpu++)
        run->devices[gpu].wiring.c2c_links *= 2;
    EXPECT_OUTLINE(judge(run, NULL), "pass");
}

Test(link_health, a_lone_gpu_must_have_its_links_to_the_switch)
{
    setenv("CUDA_VISIBLE_DEVICES", "3", 1);
    const p2pb_run *run = simulate("hgx-h100", "nvlink-down,gpu3", NULL);
    EXPECT_OUTLINE(judge(run, NULL), "fail: fail nvlink-down gpu0");
    cr_expect_str_eq(p2pb_property_get(&run->devices[0].properties, "nvidia_smi_index"), "3");
}

Test(link_health, modules_in_a_guest_without_any_nvlink_warn)
{
    p2pb_run *run = simulate(GUEST("hgx-h100", ", \"gpu_count\": 2"), NULL,
                             &(p2pb_plan_options){.benchmarks = "copy.staged.write"});
    for (int gpu = 0; gpu < 2; gpu++) {
        p2pb_wiring *wiring = &run->devices[gpu].wiring;
        wiring->nvlinks_active = wiring->nvlinks_to_switch = 0;
        wiring->nvlinks_up = 0;
        p2pb_run_path(run, gpu, !gpu)->peer_supported = P2PB_NO;
    }
    p2pb_topology_resolve(run);
    const p2pb_verdict *verdict = judge(run, NULL);
    cr_expect(strstr(outline(verdict), "warn nvlink-down gpu0 gpu1"), "%s", outline(verdict));
    cr_expect_eq(states(verdict, 0)[0], 'U');
}

Test(health_advice, a_guest_or_a_card_in_a_lesser_slot_reseats_nothing)
{
    static const char *const rows[][2] = {
        {GUEST("hgx-h100", ", \"gpu_count\": 2"),
         "pcie-narrow,gpu1;nvlink-down,gpu0;link-errors,gpu0;remap-failed,gpu1"},
        {"{\"base\": \"rtx5090-x2\", \"model\": {\"slot_width\": 8}, \"links\": {\"host\": "
         "{\"ce_write_gbps\": 28, \"ce_read_gbps\": 28, \"sm_write_gbps\": 26, \"sm_read_gbps\": "
         "26}}}",
         ""},
    };
    for (size_t i = 0; i < COUNT_OF(rows); i++) {
        p2pb_run *run = simulate(rows[i][0], rows[i][1], NULL);
        const p2pb_verdict *verdict = judge(run, NULL);
        size_t seen = 0;
        for (size_t at = 0; at < verdict->finding_count; at++) {
            const p2pb_finding *finding = &verdict->findings[at];
            if (!p2pb_has_word("pcie-narrow nvlink-down link-errors gpu-unhealthy", finding->code))
                continue;
            seen++;
            cr_expect_not(strcasestr(finding->advice, "reseat"), "%s", finding->advice);
        }
        cr_expect_eq(seen, i == 0 ? 4 : 1, "%s", outline(verdict));
    }
}

Test(throttling, a_change_of_clock_is_not_a_slowdown)
{
    static const struct {
        const char *fault;
        p2pb_answer throttled;
        int celsius;
    } rows[] = {{"clock-event,gpu0,8", P2PB_NO, 41},
                {"clock-event,gpu0,4", P2PB_NO, 41},
                {"clock-event,gpu0,136", P2PB_YES, 41},
                {"throttled-briefly,gpu0", P2PB_YES, 41},
                {"throttled,gpu0", P2PB_YES, 92}};
    for (size_t i = 0; i < COUNT_OF(rows); i++) {
        const p2pb_health *health =
            &simulate("single-h100", rows[i].fault, NULL)->devices[0].health;
        cr_expect_eq(health->throttled, rows[i].throttled, "%s", rows[i].fault);
        cr_expect_eq(health->temperature_celsius, rows[i].celsius);
    }
}

static void watch_briefly(p2pb_run *run, bool collect)
{
    p2pb_monitor *monitor = p2pb_monitor_open(run, NULL);
    cr_assert(monitor);
    if (collect)
        p2pb_monitor_collect(monitor);
    p2pb_monitor_close(monitor);
}

Test(stored_health, errors_that_a_killed_worker_never_collected_count_once)
{
    p2pb_run *run = simulate(FOUR_H100, "link-recoveries,gpu1;xid,gpu2,48", NULL);
    p2pb_counter *counter = &run->devices[1].health.counters[P2PB_COUNTER_NVLINK_RECOVERY];
    *counter = (p2pb_counter){.readable = true, .reading = counter->reading - counter->increase};
    run = (p2pb_run *)input_parse(input_from_run(run));
    watch_briefly(run, false);
    watch_briefly(run, true);
    EXPECT_OUTLINE(judge(run, NULL), "fail: fail gpu-unhealthy gpu2; fail link-errors gpu1");
    EXPECT_TEXT(judge(run, NULL), "counted 50 NVLink recovery errors");
    EXPECT_TEXT(judge(run, NULL), "raised Xid 48 during");
}

Test(stored_health, version_1_is_judged_by_its_properties_and_sums)
{
    static const char *const rows[][3] = {
        {"\"ecc_uncorrected\":\"0\"", "\"ecc_uncorrected\":\"57\"",
         "has 57 uncorrected ECC errors"},
        {"0 uncorrectable\"", "8 uncorrectable, pending, failed\"",
         "a failed row remap and a pending"},
        {"\"fabric\":\"completed\"", "\"fabric\":\"failed with NVML error 23\"", "(NVML error 23)"},
        {"\"uncorrectable_errors\":0", "\"uncorrectable_errors\":2", "2 uncorrectable errors"},
        {"\"correctable_errors\":0", "\"correctable_errors\":1000000", "1000000 corrected errors"},
    };
    const char *text = command_read_file(SEEDS "run/version-1.json");
    cr_expect_str_eq(states(judge(input_parse(text), NULL), 0), "PPUPP"); /* it watched no Xids */
    for (size_t i = 0; i < COUNT_OF(rows); i++) {
        const p2pb_run *run = input_parse(input_replace(text, rows[i][0], rows[i][1]));
        const p2pb_verdict *verdict = judge(input_parse(input_from_run(run)), NULL);
        cr_expect(strchr(states(verdict, 0), 'F'), "%s", rows[i][1]);
        EXPECT_TEXT(verdict, rows[i][2]);
    }
}
