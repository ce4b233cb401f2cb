/* A pass is earned: nothing excuses another part, and what was not tested does not pass. */
#include "judging.h"

#include "analysis/verdict/checks.h"

#include <criterion/criterion.h>
#include <p2pbench/capability.h>
#include <stdlib.h>
#include <string.h>
#include <support/command.h>

#define GH200_WITHOUT_NUMA_CALLS(more)                                                             \
    "{\"base\":\"gh200\",\"node\":{\"numa_forbidden\":true" more "}}"

TestSuite(earned, .timeout = 240);

static const char *state_of(const p2pb_verdict *verdict, const char *gpu, p2pb_check_kind kind)
{
    return p2pb_check_state_name(p2pb_checks_of(verdict, gpu)->checks[kind].state);
}

static const p2pb_verdict *judge_ignoring(const p2pb_run *run, const char *const *ignore,
                                          size_t count)
{
    return judge(run, &(p2pb_judge_options){.ignore = ignore, .ignore_count = count});
}

Test(earned, a_healthy_node_has_nothing_untested)
{
    static const char *const nodes[] = {"hgx-h100", "pcie-2socket", "geforce-no-p2p", "gh200"};
    for (size_t i = 0; i < sizeof nodes / sizeof *nodes; i++) {
        const p2pb_verdict *verdict = judge(simulate(nodes[i], NULL, NULL), NULL);
        EXPECT_OUTLINE(verdict, "pass");
        cr_expect_str_empty(verdict->untested, "%s: %s", nodes[i], verdict->untested);
    }
}

Test(earned, one_gpus_trouble_excuses_no_other)
{
    static const scenario rows[] = {
        {"hgx-h100", "throttled,gpu0;slow-device,gpu5,90",
         "fail: fail slow-device gpu5; fail throttled gpu0", "on like paths"},
        {"pcie-2socket", "throttled,gpu0;iommu",
         "fail: fail slower-than-staged gpu1 gpu2 gpu3 gpu4 gpu5 gpu6 gpu7; fail throttled gpu0",
         "cause: the IOMMU"},
        {"hgx-h100", "busy,gpu0;slow-device,gpu5,20", "fail: fail slow-device gpu5; warn busy gpu0",
         "untested: data, speed"},
        {"hgx-h100", "low-memory,gpu3,20;slow-device,gpu3,80", "fail: fail below-estimate gpu3",
         "gpu3"},
        {"hgx-h100", "low-memory,gpu3,100;slow-device,gpu3,60", "fail: fail slow-device gpu3",
         "gpu3"},
        {0},
    };
    expect_scenarios(rows, NULL);
}

Test(earned, a_slow_part_hides_no_collapse)
{
    EXPECT_OUTLINE(judge(simulate("hgx-h100", "collapse;slow-device,gpu2,30", NULL), NULL),
                   "fail: fail slow-device gpu2; fail concurrent-collapse gpu0 gpu1 gpu2 gpu3 gpu4 "
                   "gpu5 gpu6 gpu7");
    EXPECT_TEXT(judge(simulate("hgx-h100", "collapse;slow-pair,gpu2,gpu3,83", NULL), NULL),
                "collapses when flows run together");
    EXPECT_OUTLINE(judge(simulate("hgx-h100", "slow-pair,gpu2,gpu3,83", &standard_profile), NULL),
                   "fail: fail slow-pair gpu2 gpu3");
    EXPECT_OUTLINE(judge(simulate("hgx-h100", "slow-device,gpu2,90", &standard_profile), NULL),
                   "fail: fail slow-device gpu2");
}

Test(earned, a_slow_gpu_at_the_only_nvlink_in_view_is_named_alone)
{
    const char *faults =
        "hidden,gpu0;hidden,gpu1;hidden,gpu2;hidden,gpu6;hidden,gpu7;slow-device,gpu4,72";
    EXPECT_OUTLINE(judge(simulate("dgx1-v100", faults, NULL), NULL), "fail: fail slow-device gpu1");
}

Test(earned, a_slow_gpu_and_a_slow_pair_are_not_a_slow_class)
{
    const p2pb_run *run = supervise("{\"base\":\"pcie-2socket\",\"node\":{\"gpu_count\":6}}",
                                    "hang,gpu1,cpu0;slow-device,gpu3,20;slow-pair,gpu4,gpu5,21");
    EXPECT_OUTLINE(judge(run, NULL),
                   "fail: fail hang gpu1; fail slow-device gpu3; fail slow-pair gpu4 gpu5");
}

Test(earned, a_staged_copy_fails_where_it_is_the_only_way)
{
    static const scenario rows[] = {
        {"geforce-no-p2p", "slow-pair,gpu0,gpu1,90", "fail: fail below-estimate gpu0 gpu1",
         "copy.staged.write"},
        {"{\"base\":\"pcie-2socket\",\"node\":{\"peer_access\":false}}", "slow-pair,gpu0,gpu7,70",
         "fail: fail slow-pair gpu0 gpu7", "copy.staged.write"},
        {"{\"base\":\"pcie-2socket\",\"node\":{\"peer_access\":false}}", NULL, "pass", "8 of 8"},
        {0},
    };
    expect_scenarios(rows, NULL);
}

Test(earned, a_run_that_did_not_watch_for_xids_has_not_passed_errors)
{
    p2pb_run *run = simulate("single-h100", NULL, NULL);
    run->devices[0].health.xids_watched = P2PB_UNKNOWN; /* as in a file of version 1 */
    const p2pb_verdict *verdict = judge(run, NULL);
    EXPECT_OUTLINE(verdict, "warn");
    cr_expect_str_eq(state_of(verdict, "gpu0", P2PB_CHECK_ERRORS), "untested");
}

Test(earned, speed_that_a_dead_link_costs_is_not_shown_as_good)
{
    const p2pb_verdict *verdict = judge(simulate("hgx-h100", "nvlink-down,gpu2", NULL), NULL);
    cr_expect(p2pb_checks_of(verdict, "gpu2")->checks[P2PB_CHECK_SPEED].warned);
    cr_expect_not(p2pb_checks_of(verdict, "gpu3")->checks[P2PB_CHECK_SPEED].warned);
}

Test(earned, little_memory_hides_no_collapse_and_softens_no_loss)
{
    static const char three[] = "{\"base\":\"hgx-h100\",\"node\":{\"gpu_count\":3}}";
    static const char two[] = "{\"base\":\"hgx-h100\",\"node\":{\"gpu_count\":2}}";
    EXPECT_OUTLINE(judge(simulate(three, "collapse;low-memory,gpu0,395", NULL), NULL),
                   "fail: fail concurrent-collapse gpu0 gpu1 gpu2");
    EXPECT_OUTLINE(judge(simulate(three, "low-memory,gpu0,20", &standard_profile), NULL), "warn");
    EXPECT_OUTLINE(
        judge(simulate(two, "low-memory,gpu0,371;slow-device,gpu1,14", &standard_profile), NULL),
        "unknown: warn slow-device gpu1");
    static const char guest[] = "{\"base\":\"rtx5090-x2\",\"node\":{\"virtual_machine\":true}}";
    EXPECT_OUTLINE(judge(simulate(guest, "low-memory,gpu0,254;slow-device,gpu1,28", NULL), NULL),
                   "unknown");
    EXPECT_OUTLINE(judge(simulate(guest, "low-memory,gpu0,254", NULL), NULL), "pass");
}

Test(earned, throttling_without_a_loss_only_warns)
{
    p2pb_run *run = simulate("hgx-h100", NULL, NULL);
    run->devices[2].health.throttled = P2PB_YES;
    run->devices[2].health.clock_events = P2PB_CLOCK_SOFTWARE_THERMAL;
    EXPECT_OUTLINE(judge(run, NULL), "warn: warn throttled gpu2");
}

Test(earned, a_healthy_gpu_is_not_dropped_for_two_partners_that_hang)
{
    const p2pb_verdict *verdict = judge(supervise("hgx-h100", "hang-all,gpu0;hang-all,gpu1"), NULL);
    EXPECT_OUTLINE(verdict, "fail: fail hang gpu0; fail hang gpu1");
    for (int gpu = 2; gpu < 8; gpu++)
        cr_expect_str_eq(state_of(verdict, input_format("gpu%d", gpu), P2PB_CHECK_DATA), "passed");
}

Test(earned, a_hang_with_a_faulty_partner_still_shows_which_gpu_hangs)
{
    EXPECT_OUTLINE(judge(supervise("pcie-2socket", "hang-all,gpu4;corrupt,gpu0,cpu0"), NULL),
                   "fail: fail corrupt-data gpu0; fail hang gpu4");
}

Test(earned, a_gpu_that_works_with_no_peer_is_blamed_before_one_that_does)
{
    const char *faults = "hidden,gpu0;hidden,gpu6;hidden,gpu7;hang-all,gpu4;hang,gpu1,gpu5,9";
    EXPECT_OUTLINE(judge(supervise("pcie-2socket", faults), NULL),
                   "fail: fail hang gpu3; fail hang gpu0 gpu4");
}

Test(earned, a_gpu_that_hangs_on_its_own_is_no_witness_against_another)
{
    EXPECT_OUTLINE(judge(supervise("gh200", "hang-all,gpu3;hang,gpu2,cpu0"), NULL),
                   "fail: fail hang gpu2; fail hang gpu3");
}

Test(earned, dead_links_that_share_a_gpu_name_their_far_ends)
{
    const p2pb_verdict *verdict =
        judge(simulate("gh200", "nvlink-down,gpu1;nvlink-down,gpu2", NULL), NULL);
    EXPECT_OUTLINE(verdict, "fail: fail nvlink-down gpu0");
    EXPECT_TEXT(verdict, "lead to gpu1 and gpu2");
}

Test(earned, hangs_hide_no_corruption_even_when_they_are_ignored)
{
    const p2pb_run *run = supervise("hgx-h100", "hang-all,gpu3;hang-all,gpu5;corrupt,gpu0,gpu7");
    EXPECT_OUTLINE(judge(run, NULL),
                   "fail: fail corrupt-data gpu0 gpu7; fail hang gpu3; fail hang gpu5");
    EXPECT_OUTLINE(judge_ignoring(run, WORDS("hang:gpu3", "hang:gpu5"), 2),
                   "fail: fail corrupt-data gpu0 gpu7; [fail hang gpu3]; [fail hang gpu5]");
}

Test(earned, ignoring_a_finding_passes_nothing_that_it_left_untested)
{
    const p2pb_verdict *verdict =
        judge_ignoring(supervise("hgx-h100", "crash,gpu0,gpu0"), WORDS("cuda-error:gpu0"), 1);
    EXPECT_OUTLINE(verdict, "unknown: [fail cuda-error gpu0]");
    EXPECT_TEXT(verdict, "scope: 7 of 8 GPUs");
    cr_expect_str_eq(state_of(verdict, "gpu0", P2PB_CHECK_DATA), "untested");
}

Test(earned, a_lone_gpu_is_held_to_the_link_that_it_has)
{
    const p2pb_verdict *verdict =
        judge(simulate("single-h100", "slow-pair,gpu0,cpu0,80", NULL), NULL);
    EXPECT_OUTLINE(verdict, "warn: warn below-estimate gpu0");
    EXPECT_TEXT(verdict, "gives 11.0 GB/s against 63.0 for the link");
}

Test(earned, blocking_launches_leave_cells_untested)
{
    setenv("CUDA_LAUNCH_BLOCKING", "1", 1);
    const p2pb_verdict *verdict = judge(simulate("hgx-h100", NULL, NULL), NULL);
    EXPECT_OUTLINE(verdict, "warn");
    cr_expect(strstr(verdict->untested, "CUDA_LAUNCH_BLOCKING"), "%s", verdict->untested);
}

Test(earned, memory_that_cannot_be_placed_leaves_host_paths_untested)
{
    /* A thread on each node can place the memory by touching it first. */
    EXPECT_OUTLINE(judge(simulate(GH200_WITHOUT_NUMA_CALLS(""), NULL, NULL), NULL), "pass");
    const p2pb_verdict *verdict =
        judge(simulate(GH200_WITHOUT_NUMA_CALLS(",\"allowed_cpus\":\"0-3\""), NULL, NULL), NULL);
    EXPECT_OUTLINE(verdict, "unknown");
    cr_expect(strstr(verdict->untested, "NUMA node"), "%s", verdict->untested);
}

Test(earned, a_saved_run_keeps_the_count_of_gpus_that_it_was_asked_for)
{
    cr_assert_eq(
        RUN_SIMULATED("hgx-h100", "hidden,gpu7", "run", "--profile=quick", "--expect-gpus=8")
            ->status,
        1);
    static const char *const commands[] = {"validate", "fleet"};
    for (size_t i = 0; i < sizeof commands / sizeof *commands; i++) {
        const command *done = RUN_PROGRAM(commands[i], "results");
        cr_expect(done->status == 1 && strstr(done->out, "gpu-missing"), "%s", done->out);
    }
}

Test(earned, a_fabric_that_is_down_is_no_missing_gpu)
{
    EXPECT_OUTLINE(
        judge(simulate("hgx-h100", "fabric-down", NULL), &(p2pb_judge_options){.expected_gpus = 8}),
        "fail: fail fabric-unhealthy");
}

Test(earned, a_drain_reason_has_the_cause_the_host_and_the_date)
{
    RUN_SIMULATED("pcie-2socket", "iommu", "run", "--profile=quick", "--host=node7");
    const char *line = RUN_PROGRAM("validate", "--format=line")->out;
    cr_expect(strstr(line, "IOMMU") && strstr(line, " [node7 20"), "%s", line);
}

Test(advice, fits_the_machine_and_the_cause)
{
    static const scenario rows[] = {
        {"pcie-2socket", "acs", "fail: fail below-estimate gpu0 gpu1 gpu2 gpu3 gpu4 gpu5 gpu6 gpu7",
         "setpci"},
        {"pcie-2socket", "corrupt,gpu0,gpu1", "fail: fail corrupt-data gpu0 gpu1",
         "NCCL_P2P_DISABLE=1"},
        {"geforce-no-p2p", NULL, "pass", "driver offers none on this model"},
        {0},
    };
    expect_scenarios(rows, NULL);
}

Test(advice, a_guest_is_not_told_to_reseat_a_card)
{
    p2pb_run *run = simulate("hgx-h100", "slow-device,gpu1,30", NULL);
    EXPECT_TEXT(judge(run, NULL), "reseated");
    p2pb_property_set(&run->configuration, "virtual", "yes");
    cr_expect_not(strstr(full_text(judge(run, NULL)), "reseat"));
    EXPECT_TEXT(judge(run, NULL), "provider");
}

Test(advice, a_renumbered_gpu_is_also_named_as_nvidia_smi_numbers_it)
{
    setenv("CUDA_VISIBLE_DEVICES", "4,5,6", 1);
    const p2pb_verdict *verdict = judge(simulate("hgx-h100", "slow-device,gpu5,30", NULL), NULL);
    EXPECT_OUTLINE(verdict, "fail: fail slow-device gpu1");
    cr_expect_str_eq(verdict->findings[0].parts[0].nvidia_smi_index, "5");
}
