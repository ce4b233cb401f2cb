#include "core/base.h"
#include "support/command.h"
#include "tracking/nodes.h"

static p2pb_survey survey;

static void release(void)
{
    p2pb_survey_release(&survey);
}

static int take_history(p2pb_error *error)
{
    p2pb_file_list files = saved_runs();
    release();
    const int result = p2pb_history(&files, NULL, &survey, error);
    p2pb_file_list_release(&files);
    return result;
}

static void expect(const char *expected)
{
    p2pb_error error = {0};
    cr_assert_eq(take_history(&error), 0, "%s", error.message);
    assert_summary(&survey.verdict, expected);
}

/* Saves a run for each day of a range, with gpu3 slow by `percent`. */
static void save_days(int first, int end, double percent)
{
    for (int day = first; day < end; day++) {
        p2pb_run *run = node_run((node){.day = day});
        node_slow(run, 3, ANY_PEER, percent);
        node_save(run);
    }
}

TestSuite(history, .fini = release);

Test(history, a_healthy_host_passes_at_every_length)
{
    save_days(0, 1, 0);
    expect("unknown: incomparable");
    for (int day = 1; day < 45; day++) {
        save_days(day, day + 1, 0);
        expect("pass");
    }
    cr_assert(survey.over_time);
    cr_assert_eq(survey.entry_count, 45);
    cr_assert_str_eq(survey.entries[10].started, "2026-01-11T00:00:00Z");
}

Test(history, a_step_is_dated_however_long_ago_it_was)
{
    save_days(0, 6, 0);
    for (int day = 6; day < 40; day++) {
        save_days(day, day + 1, 5);
        expect("fail: regression gpu3");
        assert_holds(survey.verdict.findings[0].message, "began with the run of 2026-01-07");
    }
    assert_holds(survey.entries[6].note, "regression began");
}

Test(history, a_step_names_what_changed_with_it)
{
    for (int day = 0; day < 12; day++) {
        p2pb_run *run = node_run((node){.day = day});
        if (day >= 8) {
            p2pb_property_set(&run->configuration, "driver", "580.2");
            node_slow(run, ANY_PEER, ANY_PEER, 5);
        }
        node_save(run);
    }
    expect("fail: regression; config-changed");
    assert_holds(survey.verdict.findings[0].causes[0], "driver changed from 570.1 to 580.2");
    cr_assert_float_eq(survey.series[0].change, -0.05, 0.005);
    cr_assert_lt(survey.series[0].worst[0], survey.series[0].medians[0]);
}

Test(history, a_drift_that_no_neighbours_show_is_caught)
{
    for (int day = 0; day < 30; day++)
        save_days(day, day + 1, 0.15 * day);
    expect("fail: regression gpu3");
    assert_holds(survey.verdict.findings[0].message, "drifted");
}

Test(history, a_fault_that_was_mended_passes)
{
    save_days(0, 8, 0);
    save_days(8, 14, 5);
    save_days(14, 15, 0);
    expect("pass");
}

Test(history, a_gain_is_dated_and_its_loss_is_a_regression)
{
    save_days(0, 6, 5);
    save_days(6, 16, 0);
    expect("pass: improvement gpu3");
    assert_holds(survey.verdict.findings[0].message, "2026-01-07");
    save_days(16, 18, 5);
    expect("fail: regression gpu3");
    assert_holds(survey.verdict.findings[0].message, "2026-01-17");
}

Test(history, the_noise_that_it_sees_widens_the_tolerance)
{
    for (int day = 0; day < 15; day++)
        node_save(node_run((node){.day = day, .noise = 0.012}));
    expect("pass");
}

Test(history, a_narrow_check_hides_no_regression)
{
    save_days(0, 6, 0);
    save_days(6, 7, 5);
    node_save(node_run((node){.day = 7, .gpus = 2, .profile = "quick"}));
    expect("fail: regression gpu3");
}

Test(history, a_gpu_that_left_the_bus_fails)
{
    save_days(0, 3, 0);
    node_save(node_run((node){.day = 3, .installed = 7}));
    expect("fail: gpu-missing");
}

Test(history, an_unreadable_file_does_not_pass)
{
    save_days(0, 3, 0);
    command_write_file("cut.json", "{\"format\": \"p2pbench-run\", ");
    expect("unknown: unreadable");
}

Test(history, two_hosts_are_refused)
{
    save_days(0, 3, 0);
    node_save(node_run((node){.host = "other"}));
    p2pb_error error = {0};
    cr_assert_eq(take_history(&error), -1);
    cr_assert_eq(error.status, P2PB_BAD_INPUT);
    assert_holds(error.message, "from other");
}
