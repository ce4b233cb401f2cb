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
} kinds[] = {
    {"slow-device", OF_GPU, 10, 90},
    {"slow-device", OF_GPU, 10, 30},
    {"hang-all", OF_GPU, 0, 0},
    {"nvlink-down", OF_GPU, 0, 0},
    {"pcie-narrow", OF_GPU, 0, 0},
    {"link-errors", OF_GPU, 0, 0},
    {"link-recoveries", OF_GPU, 0, 0},
    {"throttled", OF_GPU, 0, 0},
    {"busy", OF_GPU, 0, 0},
    {"exclusive", OF_GPU, 0, 0},
    {"missing", OF_GPU, 0, 0},
    {"low-memory", OF_GPU, 20, 400},
    {"ecc", OF_GPU, 0, 0},
    {"remap-failed", OF_GPU, 0, 0},
    {"needs-reset", OF_GPU, 0, 0},
    {"fabric-failed", OF_GPU, 0, 0},
    {"xid", OF_GPU, 48, 48},
    {"crash", OF_ITSELF, 0, 0},
    {"hang", OF_HOST_LINK, 0, 0},
    {"corrupt", OF_HOST_LINK, 0, 0},
    {"slow-pair", OF_HOST_LINK, 30, 90},
    {"corrupt", OF_PAIR, 0, 0},
    {"corrupt", OF_PAIR, 1, 12},
    {"first-transfer-lost", OF_PAIR, 0, 0},
    {"drops", OF_PAIR, 2, 12},
    {"lost-updates", OF_PAIR, 0, 0},
    {"hang", OF_PAIR, 0, 0},
    {"hang", OF_PAIR, 1, 12},
    {"crash", OF_PAIR, 0, 0},
    {"segfault", OF_PAIR, 0, 0},
    {"enable-fails", OF_PAIR, 0, 0},
    {"no-peer-access", OF_PAIR, 0, 0},
    {"slow-pair", OF_PAIR, 10, 90},
    {"acs", OF_NODE, 0, 0},
    {"iommu", OF_NODE, 0, 0},
    {"collapse", OF_NODE, 0, 0},
    {"multicast-broken", OF_NODE, 0, 0},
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
