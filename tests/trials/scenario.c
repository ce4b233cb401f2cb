#include "scenario.h"

#include "core/base.h"

#include <string.h>
#include <support/inputs.h>
#include <support/random.h>

/* Large nodes are rare, because their runs take the longest. */
static const struct {
    const char *base;
    int fewest_gpus;
    int most_gpus;
    int weight;
    bool direct_nvlinks;
} nodes[] = {
    {"hgx-h100", 1, 8, 14, false},     {"hgx-b200", 2, 8, 3, false},
    {"dgx2-v100", 9, 16, 1, false},    {"dgx1-v100", 8, 8, 2, true},
    {"gh200", 4, 4, 4, true},          {"gb200-tray", 4, 4, 4, false},
    {"pcie-2socket", 1, 8, 10, false}, {"pcie-10gpu", 9, 10, 1, false},
    {"mixed-models", 4, 4, 2, false},  {"geforce-no-p2p", 2, 2, 2, false},
    {"rtx5090-x2", 2, 2, 1, false},    {"single-h100", 1, 1, 1, false},
};

typedef enum { OF_NODE, OF_GPU, OF_ITSELF, OF_HOST_LINK, OF_PAIR } place;

static const struct {
    const char *name;
    place place;
    int least; /* its number is drawn from this range, if it takes one */
    int most;
    fault_effect effect;
} kinds[] = {
    {"slow-device", OF_GPU, .least = 50, .most = 90, .effect = ALWAYS_FAILS},
    {"slow-device", OF_GPU, .least = 10, .most = 50, .effect = SLOWS},
    {"slow-device", OF_GPU, .least = 10, .most = 30, .effect = SLOWS},
    {"hang-all", .place = OF_GPU},
    {"nvlink-down", .place = OF_GPU},
    {"pcie-narrow", .place = OF_GPU},
    {"link-errors", .place = OF_GPU},
    {"link-recoveries", .place = OF_GPU},
    {"throttled", OF_GPU, .effect = SLOWS},
    {"busy", .place = OF_GPU},
    {"exclusive", .place = OF_GPU},
    {"missing", .place = OF_GPU},
    {"low-memory", OF_GPU, .least = 20, .most = 400},
    {"ecc", .place = OF_GPU},
    {"remap-failed", .place = OF_GPU},
    {"needs-reset", .place = OF_GPU},
    {"fabric-failed", .place = OF_GPU},
    {"xid", OF_GPU, .least = 48, .most = 48},
    {"crash", OF_ITSELF, .effect = ALWAYS_FAILS},
    {"hang", .place = OF_HOST_LINK},
    {"corrupt", .place = OF_HOST_LINK},
    {"slow-pair", OF_HOST_LINK, .least = 30, .most = 90, .effect = SLOWS},
    {"corrupt", OF_PAIR, .effect = ALWAYS_FAILS},
    {"corrupt", OF_PAIR, .least = 1, .most = 12},
    {"first-transfer-lost", OF_PAIR, .effect = ALWAYS_FAILS},
    {"drops", OF_PAIR, .effect = ALWAYS_FAILS},
    {"lost-updates", .place = OF_PAIR},
    {"hang", OF_PAIR, .effect = ALWAYS_FAILS},
    {"hang", OF_PAIR, .least = 1, .most = 12},
    {"crash", OF_PAIR, .effect = ALWAYS_FAILS},
    {"segfault", OF_PAIR, .effect = ALWAYS_FAILS},
    {"enable-fails", .place = OF_PAIR},
    {"no-peer-access", .place = OF_PAIR},
    {"slow-pair", OF_PAIR, .least = 10, .most = 90},
    {"acs", .place = OF_NODE},
    {"iommu", .place = OF_NODE},
    {"collapse", .place = OF_NODE},
    {"multicast-broken", .place = OF_NODE},
};

static int random_between(uint64_t *state, int least, int most)
{
    return least + random_below(state, most - least + 1);
}

/* Takes a GPU out of a set that has one. */
static int take_gpu(uint64_t *state, unsigned *gpus)
{
    int gpu;
    do
        gpu = random_below(state, 16);
    while (!(*gpus >> gpu & 1));
    *gpus &= ~(1U << gpu);
    return gpu;
}

static fault random_fault(uint64_t *state, unsigned *free_gpus)
{
    int row;
    do
        row = random_below(state, COUNT_OF(kinds));
    while (kinds[row].place == OF_PAIR && __builtin_popcount(*free_gpus) < 2);
    const place where = kinds[row].place;
    const unsigned before = *free_gpus;
    const char *text = kinds[row].name;
    const int gpu = where == OF_NODE ? -1 : take_gpu(state, free_gpus);
    if (where != OF_NODE)
        text = input_format("%s,gpu%d", text, gpu);
    if (where == OF_ITSELF || where == OF_PAIR)
        text = input_format("%s,gpu%d", text, where == OF_PAIR ? take_gpu(state, free_gpus) : gpu);
    if (where == OF_HOST_LINK)
        text = input_format("%s,cpu0", text);
    if (kinds[row].most)
        text =
            input_format("%s,%d", text, random_between(state, kinds[row].least, kinds[row].most));
    return (fault){.text = text,
                   .gpus = before & ~*free_gpus,

                   .effect = kinds[row].effect,
                   .takes_a_gpu = strcmp(kinds[row].name, "missing") == 0,
                   .takes_a_link = strcmp(kinds[row].name, "nvlink-down") == 0};
}

scenario random_scenario(uint64_t *state)
{
    int total = 0;
    for (size_t i = 0; i < COUNT_OF(nodes); i++)
        total += nodes[i].weight;
    size_t row = 0;
    for (int draw = random_below(state, total); draw >= nodes[row].weight; row++)
        draw -= nodes[row].weight;

    const int count = random_between(state, nodes[row].fewest_gpus, nodes[row].most_gpus);
    const bool guest = random_below(state, 5) == 0;
    scenario drawn = {.node = input_format("{\"base\":\"%s\",\"node\":{\"gpu_count\":%d%s}}",
                                           nodes[row].base, count,
                                           guest ? ",\"virtual_machine\":true" : ""),
                      .conditions = random_below(state, 6) == 0 ? "no-nvml" : "",
                      .profile = random_below(state, 8) == 0 && count <= 8 ? "standard" : "quick",
                      .direct_nvlinks = nodes[row].direct_nvlinks,
                      .gpu_count = count,
                      .visible = (1U << count) - 1};
    for (int hidden = random_below(state, 5) == 0 ? random_below(state, count) : 0; hidden > 0;
         hidden--)
        drawn.conditions =
            input_format("%s;hidden,gpu%d", drawn.conditions, take_gpu(state, &drawn.visible));
    for (unsigned free_gpus = drawn.visible; free_gpus && drawn.fault_count < MOST_FAULTS;)
        drawn.faults[drawn.fault_count++] = random_fault(state, &free_gpus);
    return drawn;
}
