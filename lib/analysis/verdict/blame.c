#include "analysis/verdict/blame.h"

#include "analysis/verdict/policy.h"
#include "core/base.h"
#include "record/trays.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

enum { NO_CULPRIT = -1 };

/* Counts of like cells. */
typedef struct {
    unsigned cells;
    unsigned suspects;
    int common[2]; /* the ends that all of the suspects have */
} like_counts;

/* A judged cell and where it is. Only those that are like a suspect cell are kept. */
typedef struct {
    p2pb_judged_cell *judged;
    int cell_class;
    int ends[2];    /* the GPU first; twice the same for a local cell or a sum */
    long plainness; /* of a suspect */
} placed_cell;

typedef enum { UNSEEN, CLEAN, SUSPECT } pair_state;

typedef struct {
    const p2pb_run *run;
    p2pb_trays trays;
    placed_cell *cells;
    size_t cell_count;
    bool whole[2]
              [P2PB_CELL_CLASS_COUNT]; /* blamed as a class, by isolated and by concurrent cells */
    unsigned char *pairs;              /* a pair_state for every two devices */
    bool has_clean_peer[P2PB_MAX_DEVICES]; /* another GPU with which nothing is suspect, in any
                                              class */
    p2pb_culprits *culprits;
    p2pb_error *error;
} blame_state;

static placed_cell place_cell(const p2pb_run *run, p2pb_judged_cell *judged)
{
    const p2pb_cell *cell = judged->cell;
    const int high = cell->source > cell->target ? cell->source : cell->target;
    const int low = cell->source + cell->target - high;
    return (placed_cell){.judged = judged,
                         .cell_class = p2pb_cell_class(run, cell),
                         .ends = {low == P2PB_ALL ? high : low, high}};
}

static bool is_concurrent(const placed_cell *item)
{
    return p2pb_is_concurrent(item->judged->cell->benchmark);
}

static bool is_unexplained(const placed_cell *item)
{
    return item->judged->suspect && item->judged->culprit == NO_CULPRIT;
}

static bool touches(const placed_cell *item, int device)
{
    return item->ends[0] == device || item->ends[1] == device;
}

static void count_cell(like_counts *counts, const placed_cell *item)
{
    counts->cells++;
    if (!item->judged->suspect)
        return;
    if (counts->suspects++ == 0) {
        counts->common[0] = item->ends[0];
        counts->common[1] =
            item->ends[p2pb_cell_class_ends(item->cell_class) != P2PB_ENDS_GPU_AND_HOST];
    }
    for (int i = 0; i < 2; i++)
        if (!touches(item, counts->common[i]))
            counts->common[i] = P2PB_NO_DEVICE;
}

static like_counts *group_of(like_counts *groups, const placed_cell *item)
{
    return &groups[p2pb_like_index(item->judged->cell->benchmark, item->cell_class)];
}

static bool is_between_gpus(const placed_cell *item)
{
    return p2pb_cell_class_ends(item->cell_class) == P2PB_ENDS_PEERS;
}

/* Notes the classes that are suspect as a whole, of those between GPUs or of the others. Cells that
 * touch a device in `excepted` do not count. */
static void find_whole_classes(blame_state *state, like_counts *groups, bool between_gpus,
                               const bool *excepted)
{
    const placed_cell *end = state->cells + state->cell_count;
    memset(groups, 0, p2pb_like_count() * sizeof *groups);
    for (const placed_cell *item = state->cells; item < end; item++)
        if (is_between_gpus(item) == between_gpus && !excepted[item->ends[0]] &&
            !excepted[item->ends[1]])
            count_cell(group_of(groups, item), item);
    for (const placed_cell *item = state->cells; item < end; item++) {
        const like_counts *counts = group_of(groups, item);
        if (counts->suspects > 0 &&
            counts->suspects >= p2pb_thresholds.blame.class_share * counts->cells &&
            counts->common[0] == P2PB_NO_DEVICE && counts->common[1] == P2PB_NO_DEVICE)
            state->whole[is_concurrent(item)][item->cell_class] = true;
    }
}

/* Marks who was measured with whom, leaving out what is explained already. */
static void map_pairs(blame_state *state, bool concurrent)
{
    const size_t side = (size_t)state->run->device_count;
    memset(state->pairs, UNSEEN, side * side);
    for (size_t i = 0; i < state->cell_count; i++) {
        const placed_cell *item = &state->cells[i];
        if (is_concurrent(item) != concurrent || item->judged->culprit != NO_CULPRIT)
            continue;
        for (int end = 0; end < 2; end++) {
            unsigned char *pair =
                &state->pairs[(size_t)item->ends[end] * side + (size_t)item->ends[!end]];
            *pair = item->judged->suspect || *pair == SUSPECT ? SUSPECT : CLEAN;
        }
    }
}

static void find_clean_peers(blame_state *state)
{
    const p2pb_run *run = state->run;
    map_pairs(state, false);
    for (int gpu = 0; gpu < run->gpu_count; gpu++)
        for (int peer = 0; peer < run->gpu_count; peer++)
            state->has_clean_peer[gpu] |=
                peer != gpu && state->pairs[gpu * run->device_count + peer] == CLEAN;
}

/* Keeps the cells that are like a suspect one, and notes the classes that are suspect as a whole. A
 * GPU that is suspect by itself or with the host is no evidence against a class of peer paths. */
static int gather(blame_state *state, p2pb_judged_cell *judged, size_t count)
{
    like_counts *groups = p2pb_allocate(p2pb_like_count(), sizeof *groups, state->error);
    if (!groups)
        return -1;
    for (size_t i = 0; i < count; i++) {
        state->cells[i] = place_cell(state->run, &judged[i]);
        count_cell(group_of(groups, &state->cells[i]), &state->cells[i]);
    }
    state->cell_count = count;
    find_clean_peers(state);
    state->cell_count = 0;
    for (size_t i = 0; i < count; i++)
        if (group_of(groups, &state->cells[i])->suspects > 0)
            state->cells[state->cell_count++] = state->cells[i];

    bool suspect_alone[P2PB_MAX_DEVICES] = {false};
    find_whole_classes(state, groups, false, suspect_alone);
    for (const placed_cell *item = state->cells; item < state->cells + state->cell_count; item++)
        suspect_alone[item->ends[0]] |= item->judged->suspect && !is_between_gpus(item) &&
                                        !is_concurrent(item) && !state->whole[0][item->cell_class];
    find_whole_classes(state, groups, true, suspect_alone);
    free(groups);
    return 0;
}

static bool is_between_hosts(const blame_state *state, int device, int peer)
{
    return p2pb_is_gpu(state->run, device) && p2pb_is_gpu(state->run, peer) &&
           state->trays.of_device[device] != state->trays.of_device[peer];
}

static bool is_same_culprit(const blame_state *state, const p2pb_culprit *culprit, int device,
                            int peer)
{
    if (!is_between_hosts(state, device, peer) ||
        !is_between_hosts(state, culprit->device, culprit->peer))
        return culprit->device == device && culprit->peer == peer;
    const int *trays = state->trays.of_device;
    return (trays[culprit->device] == trays[device] && trays[culprit->peer] == trays[peer]) ||
           (trays[culprit->device] == trays[peer] && trays[culprit->peer] == trays[device]);
}

/* The index of the culprit, which is added if it is new; -1 if memory is refused. */
static int culprit_index(blame_state *state, p2pb_blame_kind kind, int device, int peer)
{
    p2pb_culprits *culprits = state->culprits;
    for (size_t i = 0; i < culprits->count; i++)
        if (is_same_culprit(state, &culprits->items[i], device, peer))
            return (int)i;
    p2pb_culprit *items = p2pb_grow(culprits->items, culprits->count, sizeof *items, state->error);
    if (!items)
        return -1;
    culprits->items = items;
    items[culprits->count] = (p2pb_culprit){.kind = kind, .device = device, .peer = peer};
    return (int)culprits->count++;
}

static int assign(blame_state *state, const placed_cell *item, p2pb_blame_kind kind, int device,
                  int peer)
{
    const int index = culprit_index(state, kind, device, peer);
    if (index < 0)
        return -1;
    p2pb_culprit *culprit = &state->culprits->items[index];
    item->judged->culprit = index;
    culprit->cell_count++;
    culprit->classes[item->cell_class] = true;
    for (int i = 0; i < 2; i++)
        culprit->named[item->ends[i]] |= kind != P2PB_BLAME_DEVICE || item->ends[i] == device;
    return 0;
}

/* How strongly the suspects point at a device: their number, with their share to break ties. It
 * is 0 unless the device is suspect on its own, on its host link, or with most of its partners. A
 * GPU that was dropped has few suspects, so one that works with no peer comes before any that does.
 */
static double suspicion(const blame_state *state, int device)
{
    const p2pb_run *run = state->run;
    const bool is_gpu = p2pb_is_gpu(run, device);
    const unsigned char *partners = &state->pairs[(size_t)device * (size_t)run->device_count];
    int seen = 0;
    int suspects = 0;
    int suspect_peers = 0;
    bool alone = partners[device] == SUSPECT;
    for (int partner = 0; partner < run->device_count; partner++) {
        seen += partners[partner] != UNSEEN;
        suspects += partners[partner] == SUSPECT;
        suspect_peers +=
            partner != device && p2pb_is_gpu(run, partner) && partners[partner] == SUSPECT;
        alone |= is_gpu && p2pb_is_host_node(run, partner) && partners[partner] == SUSPECT;
    }
    const double share =
        is_gpu ? p2pb_thresholds.blame.gpu_share : p2pb_thresholds.blame.host_share;
    if (!alone && (suspects < 2 || suspects < share * seen))
        return 0;
    const bool works_with_none = is_gpu && suspect_peers >= 2 && !state->has_clean_peer[device];
    return works_with_none * P2PB_MAX_DEVICES + suspects + (double)suspects / (seen + 1);
}

/* Whether the GPUs are in two hosts, and exactly the pairs between those are suspect. Nothing then
 * tells the two hosts apart. */
static bool is_split_in_two(const blame_state *state)
{
    const p2pb_run *run = state->run;
    if (state->trays.count != 2)
        return false;
    for (int gpu = 0; gpu < run->gpu_count; gpu++)
        for (int peer = 0; peer < run->gpu_count; peer++) {
            const pair_state pair = state->pairs[gpu * run->device_count + peer];
            if (pair != UNSEEN && (pair == SUSPECT) != is_between_hosts(state, gpu, peer))
                return false;
        }
    return true;
}

static int likeliest_device(blame_state *state, bool concurrent)
{
    map_pairs(state, concurrent);
    int likeliest = P2PB_NO_DEVICE;
    double most = 0;
    const int first = is_split_in_two(state) ? state->run->gpu_count : 0;
    for (int device = first; device < state->run->device_count; device++) {
        const double amount = suspicion(state, device);
        if (amount > most) {
            most = amount;
            likeliest = device;
        }
    }
    return likeliest;
}

/* Charges the unexplained suspects that fit: those of whole classes, those of `device`, or the
 * rest. */
static int assign_all(blame_state *state, bool concurrent, p2pb_blame_kind kind, int device)
{
    for (size_t i = 0; i < state->cell_count; i++) {
        const placed_cell *item = &state->cells[i];
        if (!is_unexplained(item) || is_concurrent(item) != concurrent)
            continue;
        int result = 0;
        if (kind == P2PB_BLAME_PAIR)
            result = assign(state, item, kind, item->ends[0], item->ends[1]);
        else if (kind == P2PB_BLAME_CLASS ? state->whole[concurrent][item->cell_class]
                                          : touches(item, device))
            result = assign(state, item, kind, device, P2PB_NO_DEVICE);
        if (result != 0)
            return -1;
    }
    return 0;
}

/* Moves the cells and names of one culprit to an earlier one, and removes it. */
static void merge(blame_state *state, int kept, int removed)
{
    p2pb_culprit *items = state->culprits->items;
    items[kept].device = MIN(items[kept].device, items[removed].device);
    items[kept].cell_count += items[removed].cell_count;
    for (int device = 0; device < state->run->device_count; device++)
        items[kept].named[device] |= items[removed].named[device];
    for (int cell_class = 0; cell_class < P2PB_CELL_CLASS_COUNT; cell_class++)
        items[kept].classes[cell_class] |= items[removed].classes[cell_class];
    memmove(&items[removed], &items[removed + 1],
            (--state->culprits->count - (size_t)removed) * sizeof *items);
    for (size_t i = 0; i < state->cell_count; i++) {
        int *index = &state->cells[i].judged->culprit;
        *index = *index == removed ? kept : *index - (*index > removed);
    }
}

static bool blames_gpu(const blame_state *state, const p2pb_culprit *culprit)
{
    return culprit->kind == P2PB_BLAME_DEVICE && p2pb_is_gpu(state->run, culprit->device);
}

static void merge_whole_trays(blame_state *state)
{
    const p2pb_culprits *culprits = state->culprits;
    bool blamed[P2PB_MAX_DEVICES] = {false};
    int of_tray[P2PB_MAX_DEVICES];
    memset(of_tray, NO_CULPRIT, sizeof of_tray);
    for (size_t i = 0; i < culprits->count; i++)
        for (int gpu = 0; blames_gpu(state, &culprits->items[i]) && gpu < state->run->gpu_count;
             gpu++)
            blamed[gpu] |= culprits->items[i].named[gpu];
    for (int i = 0; i < (int)culprits->count; i++) {
        const p2pb_culprit *culprit = &culprits->items[i];
        if (!blames_gpu(state, culprit) ||
            !p2pb_names_whole_tray(state->run, blamed, culprit->device))
            continue;
        int *first = &of_tray[state->trays.of_device[culprit->device]];
        if (*first == NO_CULPRIT)
            *first = i;
        else
            merge(state, *first, i--);
    }
}

static int assign_suspects(blame_state *state, bool concurrent)
{
    if (assign_all(state, concurrent, P2PB_BLAME_CLASS, P2PB_NO_DEVICE) != 0)
        return -1;
    for (int device; (device = likeliest_device(state, concurrent)) != P2PB_NO_DEVICE;)
        if (assign_all(state, concurrent, P2PB_BLAME_DEVICE, device) != 0)
            return -1;
    if (state->trays.count > 1)
        merge_whole_trays(state);
    return assign_all(state, concurrent, P2PB_BLAME_PAIR, P2PB_NO_DEVICE);
}

/* Concurrent flows end together, so one slow part slows all flows between the same kind of ends. */
static void follow_isolated(blame_state *state)
{
    int of_ends[P2PB_ENDS_COUNT];
    int of_device[P2PB_MAX_DEVICES];
    memset(of_ends, NO_CULPRIT, sizeof of_ends);
    memset(of_device, NO_CULPRIT, sizeof of_device);
    for (size_t i = 0; i < state->cell_count; i++) {
        const placed_cell *item = &state->cells[i];
        const int index = item->judged->culprit;
        if (index == NO_CULPRIT)
            continue;
        of_ends[p2pb_cell_class_ends(item->cell_class)] = index;
        const p2pb_culprit *culprit = &state->culprits->items[index];
        for (int end = 0; end < 2 && culprit->kind == P2PB_BLAME_DEVICE; end++)
            if (culprit->named[item->ends[end]])
                of_device[item->ends[end]] = index;
    }
    for (size_t i = 0; i < state->cell_count; i++) {
        const placed_cell *item = &state->cells[i];
        const int own = of_device[item->ends[0]];
        const int index = own != NO_CULPRIT ? own : of_ends[p2pb_cell_class_ends(item->cell_class)];
        if (is_unexplained(item) && index != NO_CULPRIT) {
            item->judged->culprit = index;
            state->culprits->items[index].cell_count++;
        }
    }
}

/* Marks as whole the classes that took too many culprits. Returns whether there were any. */
static bool widen(blame_state *state)
{
    const int too_many = MAX(p2pb_thresholds.blame.scattered_culprits,
                             state->run->gpu_count / p2pb_thresholds.blame.gpus_per_culprit);
    bool widened = false;
    for (int cell_class = 0; cell_class < P2PB_CELL_CLASS_COUNT; cell_class++) {
        int count = 0;
        for (size_t i = 0; i < state->culprits->count; i++)
            count += state->culprits->items[i].classes[cell_class];
        if (count >= too_many && !(state->whole[0][cell_class] && state->whole[1][cell_class]))
            widened = state->whole[0][cell_class] = state->whole[1][cell_class] = true;
    }
    return widened;
}

/* Lower is plainer: a lone copy at the default size, by the first engine, between near peers. */
static long plainness(const placed_cell *item)
{
    const p2pb_cell *cell = item->judged->cell;
    long rank = cell->sweep;
    const long rows = (long)p2pb_benchmark_count();
    rank = rank * rows + (long)p2pb_benchmark_index(p2pb_family_of(cell->benchmark));
    rank = rank * P2PB_ENDS_COUNT + p2pb_cell_class_ends(item->cell_class);
    rank = rank * P2PB_CLASS_COUNT + p2pb_cell_class_path(item->cell_class);
    return rank * rows + (long)p2pb_benchmark_index(cell->benchmark);
}

static int by_culprit_and_plainness(const void *left, const void *right)
{
    const p2pb_judged_cell *a = ((const placed_cell *)left)->judged;
    const p2pb_judged_cell *b = ((const placed_cell *)right)->judged;
    if (a->culprit != b->culprit)
        return a->culprit - b->culprit;
    const int order =
        ORDER(((const placed_cell *)left)->plainness, ((const placed_cell *)right)->plainness);
    if (order != 0)
        return order;
    const double a_ratio = isnan(a->ratio) ? 0 : a->ratio;
    const double b_ratio = isnan(b->ratio) ? 0 : b->ratio;
    return a_ratio != b_ratio ? ORDER(a_ratio, b_ratio) : ORDER(a, b);
}

static void choose_examples(blame_state *state)
{
    placed_cell *cells = state->cells;
    size_t count = 0;
    for (size_t i = 0; i < state->cell_count; i++)
        if (cells[i].judged->suspect)
            cells[count++] = cells[i];
    for (size_t i = 0; i < count; i++)
        cells[i].plainness = plainness(&cells[i]);
    qsort(cells, count, sizeof *cells, by_culprit_and_plainness);
    for (size_t first = 0; first < count;) {
        p2pb_culprit *culprit = &state->culprits->items[cells[first].judged->culprit];
        size_t alike = 1;
        while (alike < culprit->cell_count &&
               cells[first + alike].plainness == cells[first].plainness)
            alike++;
        culprit->example = cells[first + (alike - 1) / 2].judged;
        first += culprit->cell_count;
    }
}

static void clear_culprits(p2pb_culprits *culprits)
{
    free(culprits->items);
    culprits->items = NULL;
    culprits->count = 0;
}

static int find_culprits(blame_state *state)
{
    do {
        clear_culprits(state->culprits);
        for (size_t i = 0; i < state->cell_count; i++)
            state->cells[i].judged->culprit = NO_CULPRIT;
        if (assign_suspects(state, false) != 0)
            return -1;
        follow_isolated(state);
        if (assign_suspects(state, true) != 0)
            return -1;
    } while (widen(state));
    choose_examples(state);
    return 0;
}

int p2pb_blame(const p2pb_run *run, p2pb_judged_cell *judged, size_t count, p2pb_culprits *culprits,
               p2pb_error *error)
{
    *culprits = (p2pb_culprits){0};
    bool any = false;
    for (size_t i = 0; i < count; i++) {
        judged[i].culprit = NO_CULPRIT;
        any |= judged[i].suspect;
    }
    if (!any)
        return 0;

    const size_t side = (size_t)run->device_count;
    blame_state state = {
        .run = run, .trays = p2pb_trays_of(run), .culprits = culprits, .error = error};
    state.cells = p2pb_allocate(count, sizeof *state.cells, error);
    state.pairs = p2pb_allocate(side, side, error);
    const bool found = state.cells && state.pairs && gather(&state, judged, count) == 0 &&
                       find_culprits(&state) == 0;
    free(state.pairs);
    free(state.cells);
    if (!found)
        clear_culprits(culprits);
    return found ? 0 : -1;
}
