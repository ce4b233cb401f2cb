/* Sorting cells into kinds, and putting evidence into words and rows. */
#include "analysis/blame.h"

#include "core/base.h"

#include <math.h>
#include <p2pbench/topology.h>
#include <p2pbench/units.h>
#include <string.h>

/* A kind is a class in a realm, or above those an NVLink path by its number of links: first
 * between peers, then to the host. */
enum {
    FIRST_NVLINK_KIND = P2PB_REALM_COUNT * P2PB_CLASS_COUNT,
    LINK_COUNTS = (P2PB_KIND_COUNT - FIRST_NVLINK_KIND) / 2,
};

p2pb_realm p2pb_cell_realm(const p2pb_run *run, const p2pb_cell *cell)
{
    const int hosts = (cell->source >= run->gpu_count) + (cell->target >= run->gpu_count);
    if (hosts > 0)
        return hosts == 1 ? P2PB_REALM_HOST_LINK : P2PB_REALM_HOSTS;
    return cell->source == cell->target ? P2PB_REALM_LOCAL : P2PB_REALM_PEERS;
}

int p2pb_cell_kind(const p2pb_run *run, const p2pb_cell *cell)
{
    const p2pb_realm realm = p2pb_cell_realm(run, cell);
    const p2pb_path *path = p2pb_cell_path(run, cell);
    const bool staged = cell->benchmark->engine == P2PB_ENGINE_STAGED && realm == P2PB_REALM_PEERS;
    const p2pb_class path_class = !path    ? P2PB_CLASS_UNKNOWN
                                  : staged ? path->pcie_class
                                           : path->path_class;
    if (path_class == P2PB_CLASS_NVLINK && path->nvlinks > 0 && path->nvlinks < LINK_COUNTS)
        return FIRST_NVLINK_KIND + (realm == P2PB_REALM_PEERS ? 0 : LINK_COUNTS) + path->nvlinks;
    return (int)realm * P2PB_CLASS_COUNT + (int)path_class;
}

p2pb_class p2pb_kind_class(int kind)
{
    return kind < FIRST_NVLINK_KIND ? (p2pb_class)(kind % P2PB_CLASS_COUNT) : P2PB_CLASS_NVLINK;
}

const char *p2pb_kind_name(int kind, char *text, size_t capacity)
{
    static const char *const prefixes[P2PB_REALM_COUNT] = {"", "host ", "", "cpu "};
    const int nvlink_kind = kind - FIRST_NVLINK_KIND;
    const int realm = nvlink_kind < 0 ? kind / P2PB_CLASS_COUNT : nvlink_kind / LINK_COUNTS;
    const p2pb_path path = {.path_class = p2pb_kind_class(kind),
                            .nvlinks = nvlink_kind < 0 ? 0 : nvlink_kind % LINK_COUNTS};
    char name[16];
    p2pb_text_set(text, capacity, "%s%s", prefixes[realm],
                  p2pb_path_class_name(&path, name, sizeof name));
    return text;
}

bool p2pb_cell_lost_updates(const p2pb_cell *cell)
{
    if (cell->benchmark->pattern < P2PB_PATTERN_ATOMIC_EXACT)
        return false;
    if (cell->status == P2PB_CELL_CORRUPT)
        return !strstr(cell->note, "first transfer");
    return cell->status == P2PB_CELL_OK && cell->benchmark->unit == P2PB_UNIT_ERRORS &&
           cell->value > 0;
}

double p2pb_ratio(const p2pb_benchmark *benchmark, double value, double reference)
{
    return p2pb_unit_higher_is_better(benchmark->unit) ? value / reference : reference / value;
}

p2pb_judgement p2pb_judgement_of(const p2pb_run *run, const p2pb_evidence *evidence,
                                 p2pb_outcome outcome)
{
    /* Formatting the name for every row would take longer than judging the cell. */
    static _Thread_local char kind_names[P2PB_KIND_COUNT][sizeof((p2pb_judgement){0}.path_class)];
    const p2pb_cell *cell = evidence->cell;
    const int kind = p2pb_cell_kind(run, cell);
    if (!kind_names[kind][0])
        p2pb_kind_name(kind, kind_names[kind], sizeof kind_names[kind]);
    p2pb_judgement row = {.benchmark = cell->benchmark,
                          .bytes = cell->bytes,
                          .cells = 1,
                          .value = evidence->value,
                          .reference = evidence->reference,
                          .ratio = evidence->ratio,
                          .outcome = outcome};
    memcpy(row.path_class, kind_names[kind], sizeof row.path_class);
    memccpy(row.source, p2pb_run_label(run, cell->source), '\0', sizeof row.source - 1);
    memccpy(row.target, p2pb_run_label(run, cell->target), '\0', sizeof row.target - 1);
    return row;
}

static const char *separator(int index, int count)
{
    return index == 0 ? "" : index == count - 1 ? " and " : ", ";
}

int p2pb_append_labels(char *text, size_t capacity, const p2pb_run *run, const bool *named)
{
    enum { SHORTEST_RANGE = 4 };
    struct {
        int first;
        int last;
    } ranges[P2PB_MAX_DEVICES];
    int range_count = 0;
    int count = 0;
    for (int first = 0; first < run->device_count; first++) {
        if (!named[first])
            continue;
        int last = first;
        while (last + 1 < run->gpu_count && named[last + 1])
            last++;
        ranges[range_count].first = first;
        ranges[range_count].last = last - first + 1 < SHORTEST_RANGE ? first : last;
        count += ranges[range_count].last - first + 1;
        first = ranges[range_count++].last;
    }
    for (int i = 0; i < range_count; i++) {
        p2pb_text_append(text, capacity, "%s%s", separator(i, range_count),
                         p2pb_run_label(run, ranges[i].first));
        if (ranges[i].last != ranges[i].first)
            p2pb_text_append(text, capacity, " to %s", p2pb_run_label(run, ranges[i].last));
    }
    return count;
}

static void describe_classes(p2pb_finding *finding, const p2pb_culprit *culprit)
{
    static const char *const unclassified[P2PB_REALM_COUNT] = {"GPU-to-GPU", "host-to-GPU", "local",
                                                               "host-to-host"};
    int count = 0;
    for (int kind = 0; kind < P2PB_KIND_COUNT; kind++)
        count += culprit->kinds[kind];
    TEXT_SET(finding->message, "traffic over ");
    char name[16];
    for (int kind = 0, index = 0; kind < P2PB_KIND_COUNT; kind++)
        if (culprit->kinds[kind])
            TEXT_APPEND(finding->message, "%s%s", separator(index++, count),
                        p2pb_kind_class(kind) == P2PB_CLASS_UNKNOWN
                            ? unclassified[kind / P2PB_CLASS_COUNT]
                            : p2pb_kind_name(kind, name, sizeof name));
    TEXT_APPEND(finding->message, " paths");
}

/* Always a singular, so that one predicate fits every culprit. */
static void describe_culprit(p2pb_finding *finding, const p2pb_run *run,
                             const p2pb_culprit *culprit)
{
    if (culprit->kind == P2PB_BLAME_CLASS) {
        describe_classes(finding, culprit);
        return;
    }
    char labels[256] = "";
    const int count = p2pb_append_labels(labels, sizeof labels, run, culprit->named);
    const char *lead = culprit->kind == P2PB_BLAME_PAIR ? "the path between " : "each of ";
    TEXT_SET(finding->message, "%s%s", count > 1 ? lead : "", labels);
}

static int decimals_of(double figure)
{
    return figure >= 1000 ? 0 : figure >= 10 ? 1 : 2;
}

static void describe_example(p2pb_finding *finding, const p2pb_run *run,
                             const p2pb_evidence *example, const char *reference_name)
{
    const p2pb_cell *cell = example->cell;
    char size[24];
    TEXT_APPEND(finding->message, ": %s %s", cell->benchmark->name,
                p2pb_run_label(run, cell->source));
    if (cell->source != cell->target)
        TEXT_APPEND(finding->message, "->%s", p2pb_run_label(run, cell->target));
    if (cell->sweep)
        TEXT_APPEND(finding->message, " at %s", p2pb_format_size(cell->bytes, size, sizeof size));
    if (reference_name)
        TEXT_APPEND(finding->message, " gives %.*f %s against %.*f %s (%+.1f%%)",
                    decimals_of(example->value), example->value,
                    p2pb_unit_name(cell->benchmark->unit), decimals_of(example->reference),
                    example->reference, reference_name,
                    100 * (example->value / example->reference - 1));
    else if (cell->status == P2PB_CELL_OK && cell->benchmark->unit == P2PB_UNIT_ERRORS)
        TEXT_APPEND(finding->message, " counted %.0f errors", cell->value);
    else if (cell->status != P2PB_CELL_OK && cell->note[0])
        TEXT_APPEND(finding->message, " (%s)", cell->note);
}

p2pb_finding *p2pb_verdict_add_culprit(p2pb_verdict *verdict, p2pb_code code, const p2pb_run *run,
                                       const p2pb_culprit *culprit, const char *predicate,
                                       const char *reference_name, p2pb_error *error)
{
    p2pb_finding *finding = p2pb_verdict_add(verdict, code, error, "%s", "");
    if (!finding || p2pb_finding_add_devices(finding, run, culprit->named, error) != 0)
        return NULL;
    describe_culprit(finding, run, culprit);
    TEXT_APPEND(finding->message, " %s", predicate);
    if (culprit->example->cell->status == P2PB_CELL_PENDING)
        return finding;
    describe_example(finding, run, culprit->example, reference_name);
    if (culprit->cell_count > 1)
        TEXT_APPEND(finding->message, "; %zu cells show it", culprit->cell_count);
    return finding;
}
