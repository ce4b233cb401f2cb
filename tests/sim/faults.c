#include "faults.h"

#include "ledger.h"
#include "rack.h"

#include <stdlib.h>
#include <string.h>

enum {
    MAX_FAULTS = 32,
    STUCK_AFTER = 8, /* operations: enough to prove a pair and start measuring it */
};

#define SIM_FAULT_ROW(constant, name, devices, number, both_ways)                                  \
    {name, devices, number, both_ways},
static const struct {
    const char *name;
    int devices;
    char number;
    bool both_ways;
} kinds[] = {SIM_FAULTS(SIM_FAULT_ROW)};

static struct {
    bool parsed;
    int count;
    sim_fault items[MAX_FAULTS];
} faults;

static int parse_device(const char *name, char **rest)
{
    const char *label = strsep(rest, ",");
    const int device = label ? sim_find_rack_label(label) : SIM_NONE;
    if (device == SIM_NONE)
        sim_refuse("the fault %s needs a device of this node, not \"%s\"", name,
                   label ? label : "");
    return device;
}

static int parse_rank(const char *name, char **rest)
{
    const char *text = strsep(rest, ",");
    char *end = NULL;
    const long rank = text ? strtol(text, &end, 10) : -1;
    if (rank < 0 || end == text || *end || (rank > 0 && rank >= sim_ledger->rank_count))
        sim_refuse("the fault %s needs a rank of this job, not \"%s\"", name, text ? text : "");
    return (int)rank;
}

static sim_fault parse_fault(char *rest)
{
    const char *name = strsep(&rest, ",");
    sim_fault fault = {.first = SIM_NONE, .second = SIM_NONE};
    while (strcmp(name, kinds[fault.kind].name) != 0)
        if (++fault.kind == SIM_FAULT_KINDS)
            sim_refuse("unknown fault \"%s\"", name);
    if (kinds[fault.kind].devices == SIM_OF_RANK)
        fault.first = parse_rank(name, &rest);
    if (kinds[fault.kind].devices >= 1)
        fault.first = parse_device(name, &rest);
    if (kinds[fault.kind].devices >= 2)
        fault.second = parse_device(name, &rest);

    if (!rest && kinds[fault.kind].number == 'R')
        sim_refuse("the fault %s needs a number", name);
    char *end = NULL;
    fault.number = rest ? strtod(rest, &end) : fault.kind == SIM_STUCK ? STUCK_AFTER : 0;
    const bool is_percent = fault.kind == SIM_SLOW_PAIR || fault.kind == SIM_SLOW_DEVICE;
    if (rest && (!kinds[fault.kind].number || end == rest || *end || !(fault.number >= 0) ||
                 (is_percent && fault.number >= 100)))
        sim_refuse("the fault %s does not take \"%s\"", name, rest);
    return fault;
}

static void parse(void)
{
    const char *text = getenv("P2PBENCH_SIM_FAULT");
    faults.parsed = true;
    char *copy = strdup(text ? text : "");
    for (char *rest = copy, *item; (item = strsep(&rest, ";"));) {
        if (faults.count == MAX_FAULTS)
            sim_refuse("more than %d faults", MAX_FAULTS);
        if (*item)
            faults.items[faults.count++] = parse_fault(item);
    }
    free(copy);
}

static sim_fault *find(sim_fault_kind kind, int source, int target)
{
    if (!faults.parsed)
        parse();
    for (sim_fault *fault = faults.items; fault < faults.items + faults.count; fault++)
        if (fault->kind == kind &&
            ((fault->first == source && fault->second == target) ||
             (kinds[kind].both_ways && fault->first == target && fault->second == source)))
            return fault;
    return NULL;
}

sim_fault *sim_pair_fault(sim_fault_kind kind, int source, int target)
{
    return find(kind, sim_rack_number(source), sim_rack_number(target));
}

sim_fault *sim_rank_fault(sim_fault_kind kind, int rank)
{
    return find(kind, rank, SIM_NONE);
}

sim_fault *sim_device_fault(sim_fault_kind kind, int device)
{
    return sim_pair_fault(kind, device, SIM_NONE);
}

sim_fault *sim_node_fault(sim_fault_kind kind)
{
    return sim_device_fault(kind, SIM_NONE);
}

bool sim_fault_strikes(sim_fault_kind kind, int source, int target)
{
    sim_fault *fault = sim_pair_fault(kind, source, target);
    return fault && fault->occasions++ >= fault->number;
}

int sim_best_joined_peer(int gpu)
{
    if (sim_node()->nvswitches)
        return SIM_NVSWITCH;
    const int *links = sim_node()->nvlinks[gpu];
    int best = 0;
    for (int peer = 1; peer < sim_gpu_count(); peer++)
        best = links[peer] > links[best] ? peer : best;
    return best;
}

static int peer_of_dead_link(int gpu)
{
    return sim_device_fault(SIM_NVLINK_DOWN, gpu) ? sim_best_joined_peer(gpu) : SIM_NONE;
}

/* MIG turns a GPU's links off. So does the driver when nothing holds the GPU open. */
static bool has_links_off(int gpu)
{
    return sim_device_fault(SIM_MISSING, gpu) || sim_device_fault(SIM_MIG, gpu) ||
           (sim_device_fault(SIM_HIDDEN, gpu) && sim_node_fault(SIM_NO_PERSISTENCE));
}

bool sim_nvlink_is_up(int gpu, int link)
{
    const int *ends = sim_node()->gpus[gpu].nvlink_ends;
    const int end = ends[link];
    if (end == SIM_NONE || has_links_off(gpu) || (end >= 0 && has_links_off(end)))
        return false;
    const bool first_to_that_end = link == 0 || ends[link - 1] != end;
    return !first_to_that_end ||
           (peer_of_dead_link(gpu) != end && (end < 0 || peer_of_dead_link(end) != gpu));
}

static int links_up_to(int gpu, int end)
{
    const sim_gpu *described = &sim_node()->gpus[gpu];
    int count = 0;
    for (int link = 0; link < described->nvlinks; link++)
        count += described->nvlink_ends[link] == end && sim_nvlink_is_up(gpu, link);
    return count;
}

int sim_nvlinks_up(int gpu, int peer)
{
    const int from_gpu = links_up_to(gpu, SIM_NVSWITCH);
    const int from_peer = links_up_to(peer, SIM_NVSWITCH);
    return links_up_to(gpu, peer) + (from_gpu < from_peer ? from_gpu : from_peer);
}

void sim_faults_reset(void)
{
    memset(&faults, 0, sizeof faults);
}
