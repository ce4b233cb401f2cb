/* What sets the hosts of a rack apart: a silent rank, IMEX, NVLink domains, or versions. */
#include "analysis/rules/rules.h"

#include "core/base.h"
#include "record/devices.h"
#include "record/settings.h"
#include "record/trays.h"
#include "topology/models.h"

#include <stdlib.h>
#include <string.h>

/* What the cells between two hosts show. */
enum { TRIED = 1, UNMAPPED = 2, APART = 4 };

typedef struct {
    p2pb_rule_context *context;
    p2pb_trays trays;
    unsigned char between[P2PB_MAX_DEVICES][P2PB_MAX_DEVICES];
    unsigned char seen;             /* between any two */
    bool no_imex[P2PB_MAX_DEVICES]; /* by tray */
    const p2pb_cell *unmapped;      /* between hosts that could both offer memory */
} rack_tally;

static void count_cells(rack_tally *tally)
{
    const p2pb_run *run = tally->context->run;
    for (int gpu = 0; gpu < run->gpu_count; gpu++)
        tally->no_imex[tally->trays.of_device[gpu]] |=
            run->devices[gpu].health.fabric.imex == P2PB_NO;
    for (const p2pb_cell *cell = run->cells; cell < run->cells + run->cell_count; cell++) {
        if (cell->source == P2PB_ALL || cell->target == P2PB_ALL)
            continue;
        const int one = tally->trays.of_device[cell->source];
        const int other = tally->trays.of_device[cell->target];
        if (one == other || tally->no_imex[one] || tally->no_imex[other])
            continue;
        const unsigned char kind = p2pb_cell_was_tried(cell)                  ? TRIED
                                   : cell->reason == P2PB_REASON_NO_IMEX      ? UNMAPPED
                                   : cell->reason == P2PB_REASON_OTHER_DOMAIN ? APART
                                                                              : 0;
        tally->between[one][other] |= kind;
        tally->between[other][one] |= kind;
        tally->seen |= kind;
        tally->unmapped = kind == UNMAPPED && !tally->unmapped ? cell : tally->unmapped;
    }
}

static int count_partners(const rack_tally *tally, int tray, unsigned kind, const bool *named)
{
    int count = 0;
    for (int other = 0; other < tally->trays.count; other++)
        count += !named[other] && (tally->between[tray][other] & kind);
    return count;
}

/* Names the hosts with the most such partners, until no two others have the trouble between them.
 * Hosts that tie cannot be told apart, so all of them are named. */
static void find_outsiders(const rack_tally *tally, unsigned kind, bool *named)
{
    for (int most = 1; most > 0;) {
        int counts[P2PB_MAX_DEVICES] = {0};
        most = 0;
        for (int tray = 0; tray < tally->trays.count; tray++) {
            counts[tray] = named[tray] ? 0 : count_partners(tally, tray, kind, named);
            most = counts[tray] > most ? counts[tray] : most;
        }
        for (int tray = 0; most > 0 && tray < tally->trays.count; tray++)
            named[tray] |= counts[tray] == most;
    }
}

/* Adds a finding that starts with the hosts' names, and names their GPUs. NULL on failure. */
static p2pb_finding *add_about(const rack_tally *tally, const bool *trays, p2pb_code code,
                               const char *predicate)
{
    p2pb_rule_context *context = tally->context;
    const p2pb_run *run = context->run;
    char hosts[256] = "";
    int count = 0;
    for (int tray = 0; tray < tally->trays.count; tray++)
        count += trays[tray];
    for (int tray = 0, listed = 0; tray < tally->trays.count; tray++)
        if (trays[tray])
            TEXT_APPEND(hosts, "%s%s", p2pb_list_separator(listed++, count),
                        p2pb_tray_host(run, &tally->trays, tray));
    if (count == tally->trays.count && count > 2)
        TEXT_SET(hosts, "all %d hosts", count);
    bool named[P2PB_MAX_DEVICES] = {false};
    for (int gpu = 0; gpu < run->gpu_count; gpu++) {
        named[gpu] = trays[tally->trays.of_device[gpu]] && run->devices[gpu].selected;
        context->at_fault[gpu] |= named[gpu] && code == P2PB_CODE_FABRIC_UNHEALTHY;
    }
    p2pb_finding *finding =
        p2pb_verdict_add(context->verdict, code, context->error, "%s %s", hosts, predicate);
    return finding && p2pb_finding_add_devices(finding, run, named, context->error) == 0 ? finding
                                                                                         : NULL;
}

static int judge_channels(const rack_tally *tally)
{
    if (!memchr(tally->no_imex, true, sizeof tally->no_imex))
        return 0;
    p2pb_finding *finding =
        add_about(tally, tally->no_imex, P2PB_CODE_FABRIC_UNHEALTHY,
                  "cannot offer GPU memory to other hosts: the driver refuses a fabric handle, as "
                  "it does without an IMEX channel");
    if (finding)
        finding->advice = "Start nvidia-imex there, and give the job a writable "
                          "/dev/nvidia-caps-imex-channels/channelN, the same on every host. A "
                          "container needs NVIDIA_IMEX_CHANNELS or a ComputeDomain claim.";
    return finding ? 0 : -1;
}

static int judge_imports(const rack_tally *tally)
{
    if (!tally->unmapped)
        return 0;
    bool named[P2PB_MAX_DEVICES] = {false};
    find_outsiders(tally, UNMAPPED, named);
    p2pb_finding *finding = add_about(tally, named, P2PB_CODE_FABRIC_UNHEALTHY,
                                      "cannot exchange GPU memory with other hosts through IMEX");
    if (!finding)
        return -1;
    TEXT_APPEND(finding->message, ": %s", tally->unmapped->note);
    finding->advice = "Run nvidia-imex-ctl -N: every host should be READY and connected (C) to all "
                      "others. Check that all use the same channel. If IMEX looks well, restart "
                      "it on the named host, or reboot that host.";
    return 0;
}

/* A job that was given hosts of two racks is as likely as a fault, so this drains nothing. */
static int judge_domains(const rack_tally *tally)
{
    if (!(tally->seen & APART))
        return 0;
    bool named[P2PB_MAX_DEVICES] = {false};
    find_outsiders(tally, APART, named);
    p2pb_finding *finding = add_about(
        tally, named, P2PB_CODE_INCOMPLETE,
        "could not be measured against the other hosts: they are not in one NVLink domain");
    if (finding)
        finding->advice =
            "Start the ranks on hosts of one rack and partition. If these are, compare "
            "ClusterUUID and CliqueId in nvidia-smi -q, and check the partitions in "
            "the rack's fabric manager.";
    return finding ? 0 : -1;
}

static int add_silent_host(const rack_tally *tally, const char *host)
{
    p2pb_rule_context *context = tally->context;
    const p2pb_run *run = context->run;
    p2pb_finding *finding = p2pb_verdict_add(
        context->verdict, P2PB_CODE_SILENT_HOST, context->error,
        "%s stopped answering during the run, so its links to the other hosts are untested", host);
    if (!finding)
        return -1;
    finding->advice = "Check that the host is up and can be reached, look for Xid messages and "
                      "out-of-memory kills in its dmesg, and run p2pbench run on it by hand.";
    for (int gpu = 0; gpu < run->gpu_count; gpu++) {
        if (strcmp(run->devices[gpu].host, host) != 0)
            continue;
        context->at_fault[gpu] = true;
        if (p2pb_finding_add_device(finding, run, gpu, context->error) != 0)
            return -1;
    }
    p2pb_part whole_host = {0};
    TEXT_SET(whole_host.host, "%s", host);
    return finding->part_count ? 0 : p2pb_finding_add_part(finding, &whole_host, context->error);
}

static int judge_silence(const rack_tally *tally)
{
    char hosts[sizeof tally->context->run->silent_hosts];
    TEXT_SET(hosts, "%s", tally->context->run->silent_hosts);
    char *rest = NULL;
    for (char *host = strtok_r(hosts, " ", &rest); host; host = strtok_r(NULL, " ", &rest))
        if (add_silent_host(tally, host) != 0)
            return -1;
    return 0;
}

/* A host's settings are among its devices' properties where they differ from the run's. */
static const char *version_of(const p2pb_run *run, int gpu, const char *key)
{
    const char *own = p2pb_property_get(&run->devices[gpu].properties, key);
    return own ? own : p2pb_setting(run, key);
}

/* The version that most GPUs of the first one's model have; of equally common ones, the highest. */
static const char *usual_version(const p2pb_run *run, const char *key)
{
    const char *usual = "";
    int most = 0;
    for (int gpu = 0; gpu < run->gpu_count; gpu++) {
        const char *version = version_of(run, gpu, key);
        int count = 0;
        for (int other = 0; *version && other < run->gpu_count; other++)
            count += p2pb_same_model(run->devices, &run->devices[other]) &&
                     strcmp(version, version_of(run, other, key)) == 0;
        if (count > most || (count == most && strverscmp(version, usual) > 0)) {
            most = count;
            usual = version;
        }
    }
    return usual;
}

/* A host that has the usual version on any GPU is not odd: the modules of a board may differ. */
static int judge_version(const rack_tally *tally, const char *key, const char *name)
{
    const p2pb_run *run = tally->context->run;
    const char *usual = usual_version(run, key);
    bool has_usual[P2PB_MAX_DEVICES] = {false};
    for (int gpu = 0; gpu < run->gpu_count; gpu++)
        has_usual[tally->trays.of_device[gpu]] |= strcmp(version_of(run, gpu, key), usual) == 0;
    bool odd[P2PB_MAX_DEVICES] = {false};
    char predicate[256] = "";
    for (int gpu = 0; gpu < run->gpu_count; gpu++) {
        const char *version = version_of(run, gpu, key);
        if (!*version || has_usual[tally->trays.of_device[gpu]] ||
            !p2pb_same_model(run->devices, &run->devices[gpu]))
            continue;
        odd[tally->trays.of_device[gpu]] = true;
        TEXT_SET(predicate, "should have the %s of the other hosts, %s; %s has %s", name, usual,
                 run->devices[gpu].host, version);
    }
    return !predicate[0] || add_about(tally, odd, P2PB_CODE_MIXED_VERSIONS, predicate) ? 0 : -1;
}

static void describe_omitted(const rack_tally *tally)
{
    const p2pb_run *run = tally->context->run;
    p2pb_verdict *verdict = tally->context->verdict;
    bool in_rack = false;
    for (int gpu = 0; gpu < run->gpu_count; gpu++)
        in_rack |= p2pb_has_domain(&run->devices[gpu]);
    if (tally->seen & TRIED)
        p2pb_verdict_add_omitted(
            verdict, "between hosts: two-way copies of single pairs, and contended atomics");
    else if (p2pb_run_spans_hosts(run))
        p2pb_verdict_add_omitted(verdict, "the links between hosts");
    else if (in_rack)
        p2pb_verdict_add_omitted(verdict, "NVLink to the other hosts of its rack (p2pbench-mpi "
                                          "measures it)");
}

int p2pb_judge_rack(p2pb_rule_context *context)
{
    if (context->run->origin == P2PB_IMPORTED)
        return 0;
    rack_tally *tally = p2pb_allocate(1, sizeof *tally, context->error);
    if (!tally)
        return -1;
    tally->context = context;
    tally->trays = p2pb_trays_of(context->run);
    count_cells(tally);
    describe_omitted(tally);
    const bool judged = judge_silence(tally) == 0 && judge_channels(tally) == 0 &&
                        judge_imports(tally) == 0 && judge_domains(tally) == 0 &&
                        judge_version(tally, "driver", "driver") == 0 &&
                        judge_version(tally, "vbios", "VBIOS") == 0;
    free(tally);
    return judged ? 0 : -1;
}
