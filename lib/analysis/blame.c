#include "analysis/blame.h"

#include "core/base.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

static const double CLASS_SHARE = 0.9; /* of a benchmark's cells on one kind of path */
static const double GPU_SHARE = 0.5;   /* of the devices that a GPU was measured with */
static const double HOST_SHARE = 0.9;  /* the same for a host node, which many links share */
enum {
    SCATTERED_CULPRITS = 5, /* so many on one kind of path have a common cause */
    NO_CULPRIT = -1,
};

/* The cells of one benchmark on one kind of path. */
typedef struct {
    unsigned cells;
    unsigned suspects;
    int common[2]; /* the ends that all of the suspects have */
} group;

/* A cell of a group that holds a suspect. No other cell bears on the matter. */
typedef struct {
    p2pb_evidence *evidence;
    int kind;
    int ends[2]; /* the GPU first; twice the same for a local cell or a sum */
    p2pb_realm realm;
} clue;

typedef enum { UNSEEN, CLEAN, SUSPECT } pair_state;

typedef struct {
    const p2pb_run *run;
    clue *clues;
    size_t clue_count;
    bool whole[2][P2PB_KIND_COUNT]; /* blamed as a class, by isolated and by concurrent cells */
    unsigned char *pairs;           /* a pair_state for every two devices */
    p2pb_culprits *culprits;
    p2pb_error *error;
} inquiry;

static clue clue_of(const p2pb_run *run, p2pb_evidence *evidence)
{
    const p2pb_cell *cell = evidence->cell;
    const int high = cell->source > cell->target ? cell->source : cell->target;
    const int low = cell->source + cell->target - high;
    return (clue){.evidence = evidence,
                  .kind = p2pb_cell_kind(run, cell),
                  .ends = {low == P2PB_ALL ? high : low, high},
                  .realm = p2pb_cell_realm(run, cell)};
}

static bool is_concurrent(const clue *item)
{
    return p2pb_is_concurrent(item->evidence->cell->benchmark);
}

static bool is_unsolved(const clue *item)
{
    return item->evidence->suspect && item->evidence->culprit == NO_CULPRIT;
}

static bool touches(const clue *item, int device)
{
    return item->ends[0] == device || item->ends[1] == device;
}

static void count_clue(group *counts, const clue *item)
{
    counts->cells++;
    if (!item->evidence->suspect)
        return;
    if (counts->suspects++ == 0) {
        counts->common[0] = item->ends[0];
        counts->common[1] = item->ends[item->realm != P2PB_REALM_HOST_LINK];
    }
    for (int i = 0; i < 2; i++)
        if (!touches(item, counts->common[i]))
            counts->common[i] = P2PB_NO_DEVICE;
}

/* Keeps the clues that matter, and notes the kinds that are suspect as a whole. */
static int gather(inquiry *state, p2pb_evidence *evidence, size_t count)
{
    size_t benchmark_count;
    const p2pb_benchmark *catalogue = p2pb_benchmarks(&benchmark_count);
    group(*groups)[P2PB_KIND_COUNT] = p2pb_allocate(benchmark_count, sizeof *groups, state->error);
    if (!groups)
        return -1;
    for (size_t i = 0; i < count; i++) {
        state->clues[i] = clue_of(state->run, &evidence[i]);
        count_clue(&groups[evidence[i].cell->benchmark - catalogue][state->clues[i].kind],
                   &state->clues[i]);
    }
    for (size_t i = 0; i < count; i++) {
        const clue item = state->clues[i];
        const group *counts = &groups[evidence[i].cell->benchmark - catalogue][item.kind];
        if (counts->suspects == 0)
            continue;
        state->clues[state->clue_count++] = item;
        if (counts->suspects >= CLASS_SHARE * counts->cells &&
            counts->common[0] == P2PB_NO_DEVICE && counts->common[1] == P2PB_NO_DEVICE)
            state->whole[is_concurrent(&item)][item.kind] = true;
    }
    free(groups);
    return 0;
}

/* The index of the culprit, which is added if it is new; -1 if memory is refused. */
static int culprit_index(inquiry *state, p2pb_blame_kind kind, int device, int peer)
{
    p2pb_culprits *culprits = state->culprits;
    for (size_t i = 0; i < culprits->count; i++)
        if (culprits->items[i].device == device && culprits->items[i].peer == peer)
            return (int)i;
    p2pb_culprit *items = p2pb_grow(culprits->items, culprits->count, sizeof *items, state->error);
    if (!items)
        return -1;
    culprits->items = items;
    items[culprits->count] = (p2pb_culprit){.kind = kind, .device = device, .peer = peer};
    return (int)culprits->count++;
}

static int charge(inquiry *state, const clue *item, p2pb_blame_kind kind, int device, int peer)
{
    const int index = culprit_index(state, kind, device, peer);
    if (index < 0)
        return -1;
    p2pb_culprit *culprit = &state->culprits->items[index];
    item->evidence->culprit = index;
    culprit->cell_count++;
    culprit->kinds[item->kind] = true;
    for (int i = 0; i < 2; i++)
        culprit->named[item->ends[i]] |= kind != P2PB_BLAME_DEVICE || item->ends[i] == device;
    return 0;
}

/* Marks who was measured with whom, leaving out what is explained already. */
static void map_pairs(inquiry *state, bool concurrent)
{
    const size_t side = (size_t)state->run->device_count;
    memset(state->pairs, UNSEEN, side * side);
    for (size_t i = 0; i < state->clue_count; i++) {
        const clue *item = &state->clues[i];
        if (is_concurrent(item) != concurrent || item->evidence->culprit != NO_CULPRIT)
            continue;
        for (int end = 0; end < 2; end++) {
            unsigned char *pair =
                &state->pairs[(size_t)item->ends[end] * side + (size_t)item->ends[!end]];
            *pair = item->evidence->suspect || *pair == SUSPECT ? SUSPECT : CLEAN;
        }
    }
}

/* How strongly the suspects point at a device: their number, with their share to break ties. It
 * is 0 unless the device is suspect on its own, on its host link, or with most of its partners. */
static double guilt(const inquiry *state, int device)
{
    const p2pb_run *run = state->run;
    const bool is_gpu = device < run->gpu_count;
    const unsigned char *partners = &state->pairs[(size_t)device * (size_t)run->device_count];
    int seen = 0;
    int suspects = 0;
    bool alone = partners[device] == SUSPECT;
    for (int partner = 0; partner < run->device_count; partner++) {
        seen += partners[partner] != UNSEEN;
        suspects += partners[partner] == SUSPECT;
        alone |= is_gpu && partner >= run->gpu_count && partners[partner] == SUSPECT;
    }
    if (!alone && (suspects < 2 || suspects < (is_gpu ? GPU_SHARE : HOST_SHARE) * seen))
        return 0;
    return suspects + (double)suspects / (seen + 1);
}

static int guiltiest_device(inquiry *state, bool concurrent)
{
    map_pairs(state, concurrent);
    int guiltiest = P2PB_NO_DEVICE;
    double most = 0;
    for (int device = 0; device < state->run->device_count; device++) {
        const double amount = guilt(state, device);
        if (amount > most) {
            most = amount;
            guiltiest = device;
        }
    }
    return guiltiest;
}

/* Charges the unsolved clues that fit: those of whole kinds, those of `device`, or the rest. */
static int charge_all(inquiry *state, bool concurrent, p2pb_blame_kind kind, int device)
{
    for (size_t i = 0; i < state->clue_count; i++) {
        const clue *item = &state->clues[i];
        if (!is_unsolved(item) || is_concurrent(item) != concurrent)
            continue;
        int result = 0;
        if (kind == P2PB_BLAME_PAIR)
            result = charge(state, item, kind, item->ends[0], item->ends[1]);
        else if (kind == P2PB_BLAME_CLASS ? state->whole[concurrent][item->kind]
                                          : touches(item, device))
            result = charge(state, item, kind, device, P2PB_NO_DEVICE);
        if (result != 0)
            return -1;
    }
    return 0;
}

static int solve(inquiry *state, bool concurrent)
{
    if (charge_all(state, concurrent, P2PB_BLAME_CLASS, P2PB_NO_DEVICE) != 0)
        return -1;
    for (int device; (device = guiltiest_device(state, concurrent)) != P2PB_NO_DEVICE;)
        if (charge_all(state, concurrent, P2PB_BLAME_DEVICE, device) != 0)
            return -1;
    return charge_all(state, concurrent, P2PB_BLAME_PAIR, P2PB_NO_DEVICE);
}

/* Concurrent flows end together, so one slow part drags down all that run in its realm. */
static void follow_isolated(inquiry *state)
{
    int of_realm[P2PB_REALM_COUNT];
    int of_device[P2PB_MAX_DEVICES];
    memset(of_realm, NO_CULPRIT, sizeof of_realm);
    memset(of_device, NO_CULPRIT, sizeof of_device);
    for (size_t i = 0; i < state->clue_count; i++) {
        const clue *item = &state->clues[i];
        const int index = item->evidence->culprit;
        if (index == NO_CULPRIT)
            continue;
        of_realm[item->realm] = index;
        if (state->culprits->items[index].kind == P2PB_BLAME_DEVICE)
            of_device[state->culprits->items[index].device] = index;
    }
    for (size_t i = 0; i < state->clue_count; i++) {
        const clue *item = &state->clues[i];
        const int own = of_device[item->ends[0]];
        const int index = own != NO_CULPRIT ? own : of_realm[item->realm];
        if (is_unsolved(item) && index != NO_CULPRIT) {
            item->evidence->culprit = index;
            state->culprits->items[index].cell_count++;
        }
    }
}

/* Marks as whole the kinds that took too many culprits. Returns whether there were any. */
static bool widen(inquiry *state)
{
    bool widened = false;
    for (int kind = 0; kind < P2PB_KIND_COUNT; kind++) {
        int count = 0;
        for (size_t i = 0; i < state->culprits->count; i++)
            count += state->culprits->items[i].kinds[kind];
        if (count >= SCATTERED_CULPRITS && !(state->whole[0][kind] && state->whole[1][kind]))
            widened = state->whole[0][kind] = state->whole[1][kind] = true;
    }
    return widened;
}

/* Lower is plainer: a lone copy at the default size, by the first engine, between near peers. */
static long plainness(const clue *item)
{
    const p2pb_cell *cell = item->evidence->cell;
    long rank = cell->sweep;
    rank = rank * P2PB_PATTERN_COUNT + cell->benchmark->pattern;
    rank = rank * P2PB_ENGINE_COUNT + cell->benchmark->engine;
    rank = rank * P2PB_REALM_COUNT + item->realm;
    rank = rank * P2PB_CLASS_COUNT + p2pb_kind_class(item->kind);
    return rank * P2PB_OPERATION_COUNT + cell->benchmark->operation;
}

static int by_culprit_and_plainness(const void *left, const void *right)
{
    const p2pb_evidence *a = ((const clue *)left)->evidence;
    const p2pb_evidence *b = ((const clue *)right)->evidence;
    if (a->culprit != b->culprit)
        return a->culprit - b->culprit;
    if (plainness(left) != plainness(right))
        return plainness(left) < plainness(right) ? -1 : 1;
    const double a_ratio = isnan(a->ratio) ? 0 : a->ratio;
    const double b_ratio = isnan(b->ratio) ? 0 : b->ratio;
    return a_ratio != b_ratio ? (a_ratio > b_ratio) - (a_ratio < b_ratio) : (a > b) - (a < b);
}

static void choose_examples(inquiry *state)
{
    clue *clues = state->clues;
    size_t count = 0;
    for (size_t i = 0; i < state->clue_count; i++)
        if (clues[i].evidence->suspect)
            clues[count++] = clues[i];
    qsort(clues, count, sizeof *clues, by_culprit_and_plainness);
    for (size_t first = 0; first < count;) {
        p2pb_culprit *culprit = &state->culprits->items[clues[first].evidence->culprit];
        size_t alike = 1;
        while (alike < culprit->cell_count &&
               plainness(&clues[first + alike]) == plainness(&clues[first]))
            alike++;
        culprit->example = clues[first + (alike - 1) / 2].evidence;
        first += culprit->cell_count;
    }
}

static void dismiss(p2pb_culprits *culprits)
{
    free(culprits->items);
    culprits->items = NULL;
    culprits->count = 0;
}

static int inquire(inquiry *state)
{
    do {
        dismiss(state->culprits);
        for (size_t i = 0; i < state->clue_count; i++)
            state->clues[i].evidence->culprit = NO_CULPRIT;
        if (solve(state, false) != 0)
            return -1;
        follow_isolated(state);
        if (solve(state, true) != 0)
            return -1;
    } while (widen(state));
    choose_examples(state);
    return 0;
}

int p2pb_blame(const p2pb_run *run, p2pb_evidence *evidence, size_t count, p2pb_culprits *culprits,
               p2pb_error *error)
{
    *culprits = (p2pb_culprits){0};
    bool any = false;
    for (size_t i = 0; i < count; i++) {
        evidence[i].culprit = NO_CULPRIT;
        any |= evidence[i].suspect;
    }
    if (!any)
        return 0;

    const size_t side = (size_t)run->device_count;
    inquiry state = {.run = run, .culprits = culprits, .error = error};
    state.clues = p2pb_allocate(count, sizeof *state.clues, error);
    state.pairs = p2pb_allocate(side, side, error);
    const bool solved =
        state.clues && state.pairs && gather(&state, evidence, count) == 0 && inquire(&state) == 0;
    free(state.pairs);
    free(state.clues);
    if (!solved)
        dismiss(culprits);
    return solved ? 0 : -1;
}
