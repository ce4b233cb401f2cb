/* The verdict under any mix of faults, through the program.
 *
 * A trial is one run with one to three faults. Each scenario gives a trial for every subset of its
 * faults, and a healthy run besides. P2PBENCH_TRIALS and P2PBENCH_TRIAL_SEED choose how many and
 * which; scripts/verdict-trials runs thousands. */
#include "scenario.h"

#include "core/base.h"
#include "sim/faults.h"
#include "sim/node.h"

#include <criterion/criterion.h>
#include <json-c/json.h>
#include <sim/sim.h>
#include <stdio.h>
#include <stdlib.h>
#include <support/command.h>
#include <support/inputs.h>

enum { MOST_FINDINGS = 32 };

typedef struct {
    int status;
    char level[16];
    unsigned failed;   /* the GPUs that failing findings name */
    int finding_count; /* of findings that hold a fault against the node, whether or not they name a
                          GPU */
    unsigned named[MOST_FINDINGS]; /* by each of those findings */
    char findings[2048];
} outcome;

static const char *text_at(json_object *object, const char *key)
{
    const char *text = json_object_get_string(json_object_object_get(object, key));
    return text ? text : "";
}

static unsigned gpus_named(json_object *finding)
{
    json_object *parts = json_object_object_get(finding, "parts");
    unsigned gpus = 0;
    for (size_t i = 0; i < json_object_array_length(parts); i++)
        for (int gpu = 0; gpu < sim_gpu_count(); gpu++)
            if (strcmp(text_at(json_object_array_get_idx(parts, i), "pci_address"),
                       sim_pci_address(gpu)) == 0)
                gpus |= 1U << gpu;
    return gpus;
}

static outcome outcome_of(const command *done)
{
    outcome result = {.status = done->status};
    json_object *verdict = json_tokener_parse(done->out);
    cr_assert(verdict, "exit %d: %s", done->status, done->err);
    TEXT_SET(result.level, "%s", text_at(verdict, "verdict"));
    json_object *findings = json_object_object_get(verdict, "findings");
    for (size_t i = 0; i < json_object_array_length(findings); i++) {
        json_object *finding = json_object_array_get_idx(findings, i);
        const char *code = text_at(finding, "code");
        const bool fails = strcmp(text_at(finding, "severity"), "fail") == 0;
        if (strcmp(text_at(finding, "severity"), "info") == 0 || strcmp(code, "incomplete") == 0 ||
            strcmp(code, "unjudged") == 0)
            continue;
        cr_assert_lt(result.finding_count, MOST_FINDINGS);
        result.named[result.finding_count++] = gpus_named(finding);
        result.failed |= fails ? gpus_named(finding) : 0;
        TEXT_APPEND(result.findings, "%s %s %#x; ", fails ? "FAIL" : "warn", code,
                    gpus_named(finding));
    }
    json_object_put(verdict);
    return result;
}

typedef struct {
    const scenario *drawn;
    uint64_t seed;
    const char *faults;
    outcome result;
} trial;

#define EXPECT_PROPERTY(tried, holds, property)                                                    \
    cr_expect(holds,                                                                               \
              "%s: exit %d, %s\nP2PBENCH_SIM_SEED=%llu P2PBENCH_SIM_RUN_NOISE=1 "                  \
              "P2PBENCH_SIM_NODE='%s' P2PBENCH_SIM_FAULT='%s' p2pbench-sim run -p %s",             \
              property, (tried)->result.status, (tried)->result.findings,                          \
              (unsigned long long)(tried)->seed, (tried)->drawn->node, (tried)->faults,            \
              (tried)->drawn->profile)

static const command *run_program(const trial *tried, const char *const *arguments)
{
    const command_options options = {
        .node = tried->drawn->node,
        .fault = tried->faults,
        .environment =
            WORDS(input_format("P2PBENCH_SIM_SEED=%llu", (unsigned long long)tried->seed),
                  "P2PBENCH_SIM_RUN_NOISE=1")};
    return command_run(&options, arguments);
}

static void expect_commands_agree(const trial *tried, const char *folder)
{
    const outcome *first = &tried->result;
    const char *const commands[] = {"validate", "fleet"};
    for (size_t i = 0; i < COUNT_OF(commands); i++) {
        const outcome again =
            outcome_of(run_program(tried, WORDS(commands[i], folder, "--format=json")));
        EXPECT_PROPERTY(tried,
                        again.status == first->status && strcmp(again.level, first->level) == 0 &&
                            strcmp(again.findings, first->findings) == 0,
                        input_format("%s says %s, %s", commands[i], again.level, again.findings));
    }
    const command *report = run_program(tried, WORDS("report", folder, "--out=page.html"));
    EXPECT_PROPERTY(tried,
                    report->status == first->status &&
                        strstr(report->err, input_format("its verdict is %s", first->level)),
                    "report disagrees");
}

/* `subset` has a bit for each of the scenario's faults. */
static trial run_trial(const scenario *drawn, uint64_t seed, unsigned subset)
{
    trial tried = {.drawn = drawn, .seed = seed, .faults = drawn->conditions};
    for (int i = 0; i < drawn->fault_count; i++)
        if (subset >> i & 1)
            tried.faults = input_format("%s;%s", tried.faults, drawn->faults[i].text);
    const char *folder = input_format("runs-%llu-%u", (unsigned long long)seed, subset);
    tried.result = outcome_of(run_program(
        &tried, WORDS("run", "--profile", drawn->profile, "--format=json", "--out", folder)));
    expect_commands_agree(&tried, folder);
    return tried;
}

/* A direct NVLink is a part of both its ends, and nothing tells which of them has let it down. */
static unsigned parts_of(const scenario *drawn, const fault *one)
{
    return one->takes_a_link && drawn->direct_nvlinks
               ? one->gpus | 1U << sim_best_joined_peer(__builtin_ctz(one->gpus))
               : one->gpus;
}

/* It takes a healthy pair to show what a healthy path gives, and to clear its two GPUs. Without
 * one, a finding may name a path, whose other end is healthy. */
static void expect_no_wrong_blame(const trial *tried, unsigned faulty)
{
    const bool has_healthy_pair = __builtin_popcount(tried->drawn->visible & ~faulty) >= 2;
    for (int i = 0; i < tried->result.finding_count; i++) {
        const unsigned named = tried->result.named[i];
        EXPECT_PROPERTY(tried, !(named & ~faulty) || (!has_healthy_pair && (named & faulty)),
                        "a healthy GPU is blamed");
    }
}

/* A node whose GPUs are all slow, but within the estimates' ranges, gives the figures of a healthy
 * node of a slower make. */
static bool is_slow_throughout(const scenario *drawn, unsigned subset)
{
    unsigned slowed = 0;
    for (int i = 0; i < drawn->fault_count; i++) {
        if (subset >> i & 1 && drawn->faults[i].effect != SLOWS)
            return false;
        slowed |= subset >> i & 1 ? drawn->faults[i].gpus : 0;
    }
    return slowed == drawn->visible;
}

static unsigned gpus_of_its_model(int gpu)
{
    unsigned like = 0;
    for (int other = 0; other < sim_gpu_count(); other++)
        like |= (unsigned)(strcmp(sim_node()->gpus[gpu].name, sim_node()->gpus[other].name) == 0)
                << other;
    return like;
}

/* What the faults of a trial leave. */
typedef struct {
    unsigned faulty;
    unsigned healthy;
    bool of_node;
    bool lost_gpu;
} remains;

/* Whether the other faults leave what it takes to tell one from them. */
static bool can_be_named(const scenario *drawn, const fault *one, const outcome *alone,
                         remains left)
{
    if (!one->gpus) /* it shows on the healthy GPUs */
        return __builtin_popcount(alone->failed & left.healthy) >= 3;
    if (one->effect == SLOWS && !(gpus_of_its_model(__builtin_ctz(one->gpus)) & left.healthy))
        return false;
    if (one->takes_a_link && drawn->direct_nvlinks &&
        left.lost_gpu) /* NVML does not say where a dead link led */
        return false;
    return __builtin_popcount(left.healthy) >= 2;
}

static void expect_properties(const trial *trials, unsigned subset)
{
    const trial *tried = &trials[subset];
    const scenario *drawn = tried->drawn;
    remains left = {0};
    for (int i = 0; i < drawn->fault_count; i++) {
        if (!(subset >> i & 1))
            continue;
        left.faulty |= parts_of(drawn, &drawn->faults[i]);
        left.of_node |= drawn->faults[i].gpus == 0;
        left.lost_gpu |= drawn->faults[i].takes_a_gpu;
    }
    left.healthy = drawn->visible & ~left.faulty;
    for (int i = 0; i < drawn->fault_count; i++) {
        const fault *one = &drawn->faults[i];
        const outcome *alone = &trials[1U << i].result;
        if (subset == 1U << i && one->effect == ALWAYS_FAILS)
            EXPECT_PROPERTY(tried, alone->status == 1, "a grave fault does not fail");
        if (!(subset >> i & 1) || alone->status != 1)
            continue;
        if (tried->result.status == 0 && is_slow_throughout(drawn, subset)) {
            printf("excused: every GPU is slow: %s %s\n", drawn->node, tried->faults);
            break;
        }
        EXPECT_PROPERTY(tried, tried->result.status == 1 || tried->result.status == 3,
                        "a false pass");
        const unsigned parts = one->gpus ? parts_of(drawn, one) : left.healthy;
        if ((alone->failed & parts) && can_be_named(drawn, one, alone, left))
            EXPECT_PROPERTY(tried, tried->result.failed & parts,
                            input_format("%s is no longer named", one->text));
    }
    if (!left.of_node)
        expect_no_wrong_blame(tried, left.faulty);
}

static long setting(const char *name, long fallback)
{
    const char *text = getenv(name);
    return text ? strtol(text, NULL, 10) : fallback;
}

Test(verdict, holds_under_any_mix_of_faults)
{
    const long wanted = setting("P2PBENCH_TRIALS", EMULATED ? 5 : 100);
    long done = 0;
    for (uint64_t seed = (uint64_t)setting("P2PBENCH_TRIAL_SEED", 1) << 16; done < wanted; seed++) {
        uint64_t state = seed;
        const scenario drawn = random_scenario(&state);
        sim_use(drawn.node, NULL);
        trial trials[1 << MOST_FAULTS] = {0};
        trials[0] = run_trial(&drawn, seed, 0);
        for (unsigned subset = 1; subset < 1U << drawn.fault_count; subset++)
            trials[subset] = run_trial(&drawn, seed, subset);
        EXPECT_PROPERTY(trials, trials->result.status == 0 && trials->result.finding_count == 0,
                        "a false alarm");
        for (unsigned subset = 1; subset < 1U << drawn.fault_count; subset++, done++)
            expect_properties(trials, subset);
    }
    printf("%ld trials\n", done);
}
