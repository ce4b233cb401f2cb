/* The manual states the thresholds that the policy holds. */
#include "analysis/verdict/findings.h"
#include "analysis/verdict/policy.h"
#include "core/base.h"

#include <criterion/criterion.h>
#include <support/command.h>
#include <support/inputs.h>

static const p2pb_policy *const policy = &p2pb_thresholds;

/* Line breaks count as spaces. */
#define EXPECT_IN(page, ...)                                                                       \
    cr_expect(strstr(input_replace(command_read_file(SOURCE_FOLDER "/docs/" page), "\n", " "),     \
                     input_format(__VA_ARGS__)),                                                   \
              page " lacks: %s", input_format(__VA_ARGS__))

static const char *percent(double share)
{
    return share > 0 ? input_format("%.3g%%", 100 * share) : "never";
}

static void expect_row(const char *label, p2pb_limits limits)
{
    EXPECT_IN("findings.md", "%s | %s | %s |", label, percent(limits.warn), percent(limits.fail));
}

Test(manual, states_the_limits_against_siblings)
{
    static const char *const rows[P2PB_CLASS_COUNT] = {
        [P2PB_CLASS_NVLINK] = "NVLink between GPUs", [P2PB_CLASS_LOCAL] = "`LOCAL`, `PIX`, `PXB`",
        [P2PB_CLASS_PIX] = "`LOCAL`, `PIX`, `PXB`",  [P2PB_CLASS_PXB] = "`LOCAL`, `PIX`, `PXB`",
        [P2PB_CLASS_C2C] = "its own host node",      [P2PB_CLASS_PHB] = "its own host node",
        [P2PB_CLASS_NODE] = "its own host node",     [P2PB_CLASS_SYS] = "`SYS` between GPUs",
        [P2PB_CLASS_UNKNOWN] = "`LOCAL` in a log"};
    for (int i = 0; i < P2PB_CLASS_COUNT; i++)
        expect_row(rows[i], policy->siblings.between_gpus[i]);
    expect_row("its own host node", policy->siblings.own_host);
    expect_row("Any other host path", policy->siblings.other_host);

    EXPECT_IN("findings.md", "or local | %s |", percent(policy->siblings.other_engine));
    EXPECT_IN("findings.md", "sums over NVSwitch | %s |", percent(policy->siblings.two_way));
    expect_row("in a known class", policy->siblings.only_staged);
    EXPECT_IN("findings.md", "`copy.cpu` | %s |", percent(policy->siblings.access));
    EXPECT_IN("findings.md", "`copy.cpu` | %s |", percent(policy->siblings.with_host));
    EXPECT_IN("findings.md", "other `copy.staged` | %s |", percent(policy->siblings.erratic));
    EXPECT_IN("findings.md", "`latency.graph` | %s |", percent(policy->siblings.queued_copy));
    EXPECT_IN("findings.md", "more than %s above the estimate's range",
              percent(policy->siblings.above_range - 1));
    EXPECT_IN("findings.md", "above %g GB/s", policy->siblings.one_fabric_gbps);
    EXPECT_IN("findings.md", "under %s of the median", percent(policy->siblings.cut_off));
}

Test(manual, states_the_limits_against_other_references)
{
    expect_row("`copy.ce` on NVLink", policy->estimate.plain_on_nvlink);
    expect_row("where it is a pair's only copy", policy->estimate.plain);
    expect_row("the high end", policy->estimate.other);
    expect_row("A bandwidth from `--estimates`", policy->estimate.given_rate);
    expect_row("A latency from `--estimates`", policy->estimate.given_time);
    expect_row("share of the lone rate", (p2pb_limits){policy->collapse_share, 0});
    expect_row("against the median", (p2pb_limits){policy->soak_round_share, 0});
    expect_row("against the first", (p2pb_limits){policy->soak_drift_share, 0});
    EXPECT_IN("findings.md", "%s both ways", percent(policy->staged_share));
    EXPECT_IN("findings.md", "%s above the physical", percent(policy->estimate.peak_margin - 1));
    EXPECT_IN("findings.md", "threshold is %s lower", percent(1 - policy->few_samples_share));
    expect_row("its link under load", policy->estimate.guest_link);
}

Test(manual, states_what_no_healthy_path_gives)
{
    EXPECT_IN("other-tools.md",
              "less than %g GB/s between peers, %g GB/s for each NVLink, %g GB/s with the host or "
              "%g GB/s staged, or has a latency over %g ms",
              policy->any_path.slowest_peer_gbps, policy->any_path.slowest_nvlink_gbps,
              policy->any_path.slowest_host_gbps, policy->any_path.slowest_staged_gbps,
              policy->any_path.longest_ns / 1e6);
    EXPECT_IN("other-tools.md", "under %s of the best | the best pair is the reference; under %s",
              percent(policy->any_path.few_good.warn), percent(policy->any_path.few_good.fail));
    expect_row("that the measured pairs allow", (p2pb_limits){policy->nccl_share, 0});
}

static const char *listed(const int *numbers, size_t count)
{
    const char *text = input_format("%d", numbers[0]);
    for (size_t i = 1; i < count; i++)
        text = input_format("%s, %d", text, numbers[i]);
    return text;
}

Test(manual, states_the_limits_of_errors)
{
    const p2pb_limits *rates = policy->errors.per_second;
    EXPECT_IN("health.md", "Gen5 x16 | from %g a second", rates[P2PB_COUNTER_PCIE_REPLAY].fail);
    EXPECT_IN("health.md", "from 1 | from %g a second", rates[P2PB_COUNTER_NVLINK_CRC].fail);
    EXPECT_IN("health.md", "above %g a second | from %g a second", rates[P2PB_COUNTER_C2C_CRC].warn,
              rates[P2PB_COUNTER_C2C_REPLAY].fail);
    EXPECT_IN("health.md", "warn above %g a second", policy->errors.summed_per_second);
    EXPECT_IN("health.md", "| %s | fails",
              listed(policy->errors.fatal_xids, COUNT_OF(policy->errors.fatal_xids)));
    EXPECT_IN("health.md", "| %s | none",
              listed(policy->errors.application_xids, COUNT_OF(policy->errors.application_xids)));
}

Test(manual, states_how_parts_are_blamed)
{
    EXPECT_IN("findings.md", "if %s of one benchmark's", percent(policy->blame.class_share));
    EXPECT_IN("findings.md", "%s of them (%s for a host", percent(policy->blame.gpu_share),
              percent(policy->blame.host_share));
    EXPECT_IN("findings.md", "need %d findings, or one for every %d GPUs",
              policy->blame.scattered_culprits, policy->blame.gpus_per_culprit);
    EXPECT_IN("findings.md", "within %s of each other", percent(policy->blame.alike));
}

Test(manual, states_the_tolerances_between_runs)
{
    static const char *const rows[P2PB_NOISE_CLASS_COUNT] = {
        [P2PB_NOISE_LONE_COPY] = "`copy`",
        [P2PB_NOISE_TWO_WAY] = "`bidir`",
        [P2PB_NOISE_CONCURRENT] = "concurrent patterns",
        [P2PB_NOISE_STAGED_COPY] = "staged copies",
        [P2PB_NOISE_ACCESS] = "latency and rate",
        [P2PB_NOISE_HANDSHAKE] = "`latency.pingpong`",
        [P2PB_NOISE_QUEUED] = "`.graph`",
        [P2PB_NOISE_HOST_CLOCK] = "`.issue`"};
    for (int i = 0; i < P2PB_NOISE_CLASS_COUNT; i++) {
        const double *row = policy->change.percent[i];
        cr_expect_eq(row[P2PB_ENDS_PEERS], row[P2PB_ENDS_LOCAL]);
        EXPECT_IN("tracking.md", "%s | %g%% | %g%% | %g%% |", rows[i], row[P2PB_ENDS_PEERS],
                  row[P2PB_ENDS_GPU_AND_HOST], row[P2PB_ENDS_HOSTS]);
    }
    EXPECT_IN("tracking.md", "under %d MiB get at least %g%%",
              (int)(policy->change.small_bytes >> 20), policy->change.small_percent);
    EXPECT_IN("tracking.md", "%g standard deviations", policy->change.noise_deviations);
    EXPECT_IN("tracking.md", "%g times each run's interval", policy->change.interval_multiple);
    EXPECT_IN("fleets.md", "(default `%gd`)", policy->change.max_age_days);
}

Test(manual, describes_every_finding)
{
    for (int code = 0; code < P2PB_CODE_COUNT; code++)
        EXPECT_IN("findings.md", "`%s`", p2pb_code_name((p2pb_code)code));
}
