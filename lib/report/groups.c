#include "report/groups.h"

#include "analysis/blame.h"
#include "core/base.h"

#include <math.h>
#include <stdlib.h>

#define ORDER(a, b) (((a) > (b)) - ((a) < (b)))

static int compare_groups(const p2pb_member *a, const p2pb_member *b)
{
    int order = ORDER(a->cell->benchmark, b->cell->benchmark);
    order = order ? order : ORDER(a->kind, b->kind);
    order = order ? order : ORDER(a->cell->bytes, b->cell->bytes);
    return order ? order : ORDER(a->cell->sweep, b->cell->sweep);
}

static int compare_members(const void *left, const void *right)
{
    const p2pb_member *a = left;
    const p2pb_member *b = right;
    const int order = compare_groups(a, b);
    if (order)
        return order;
    const int rising = ORDER(a->cell->value, b->cell->value);
    return p2pb_unit_higher_is_better(a->cell->benchmark->unit) ? rising : -rising;
}

static p2pb_group group_of(const p2pb_run *run, const p2pb_member *members, size_t count)
{
    const p2pb_cell *middle = members[count / 2].cell;
    p2pb_group group = {
        .benchmark = middle->benchmark,
        .bytes = middle->bytes,
        .sweep = middle->sweep,
        .count = count,
        .members = members,
        .median = (middle->value + members[(count - 1) / 2].cell->value) / 2,
        .estimate = p2pb_estimate_cell(run, middle),
    };
    p2pb_kind_name(members->kind, group.path_class, sizeof group.path_class);
    return group;
}

p2pb_groups p2pb_groups_of(p2pb_page *page, const p2pb_run *run)
{
    p2pb_groups groups = {
        .items = p2pb_allocate(run->cell_count, sizeof *groups.items, &page->error),
        .members = p2pb_allocate(run->cell_count, sizeof *groups.members, &page->error),
    };
    if (!groups.items || !groups.members)
        return groups;
    p2pb_member *members = groups.members;
    size_t count = 0;
    for (const p2pb_cell *cell = run->cells; cell != run->cells + run->cell_count; cell++) {
        if (cell->status == P2PB_CELL_OK)
            members[count++] = (p2pb_member){cell, p2pb_cell_kind(run, cell)};
    }
    qsort(members, count, sizeof *members, compare_members);
    for (size_t first = 0, end = 0; first < count; first = end) {
        while (end < count && compare_groups(&members[first], &members[end]) == 0)
            end++;
        groups.items[groups.count++] = group_of(run, &members[first], end - first);
    }
    return groups;
}

void p2pb_groups_release(p2pb_groups *groups)
{
    free(groups->items);
    free(groups->members);
}

size_t p2pb_groups_series_end(const p2pb_groups *groups, size_t first)
{
    const p2pb_group *items = groups->items;
    size_t end = first + 1;
    while (end < groups->count && items[end].benchmark == items[first].benchmark &&
           items[end].members->kind == items[first].members->kind)
        end++;
    return end;
}

/* An estimate is a range, and within it the class sets its own level: that keeps a healthy node
 * uniform. The level is the better quartile, which one slow GPU of four does not move. */
double *p2pb_ratios_of(p2pb_page *page, const p2pb_run *run, const p2pb_groups *groups)
{
    double *ratios = p2pb_allocate(run->cell_count, sizeof *ratios, &page->error);
    if (!ratios)
        return NULL;
    for (size_t i = 0; i < run->cell_count; i++)
        ratios[i] = NAN;
    for (size_t i = 0; i < groups->count; i++) {
        const p2pb_group *group = &groups->items[i];
        const double level = group->members[group->count * 3 / 4].cell->value;
        for (size_t j = 0; j < group->count; j++) {
            const p2pb_cell *cell = group->members[j].cell;
            const p2pb_estimate estimate = p2pb_estimate_cell(run, cell);
            const bool astray =
                estimate.value > 0 && (level < estimate.low || level > estimate.high);
            ratios[cell - run->cells] =
                p2pb_ratio(group->benchmark, cell->value, astray ? estimate.value : level);
        }
    }
    return ratios;
}
