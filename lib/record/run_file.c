#include "record/run_file.h"

#include "core/base.h"
#include "record/fields.h"

#include <math.h>
#include <p2pbench/store.h>
#include <string.h>
#include <time.h>

#define EXAMPLE_TIME "2027-01-02T08:00:00Z"

enum { FORMAT_VERSION = 1 };

static const char *as_line(json_object *value)
{
    return json_object_to_json_string_ext(value,
                                          JSON_C_TO_STRING_PLAIN | JSON_C_TO_STRING_NOSLASHESCAPE);
}

/* The file has a record on each line, so that grep and diff work on it, and so that the whole run
 * is never held as JSON. The writers return false if memory ran out. */
static bool write_head(const p2pb_run *run, FILE *stream)
{
    json_object *head = p2pb_record_to_json(p2pb_run_fields, run, run);
    if (!head)
        return false;
    bool written = true;
    fprintf(stream, "{\n\"format\":\"%s\",\n\"version\":%d", P2PB_RUN_FORMAT, FORMAT_VERSION);
    json_object_object_foreach(head, key, value)
    {
        const char *line = as_line(value);
        written = written && line;
        if (line)
            fprintf(stream, ",\n\"%s\":%s", key, line);
    }
    json_object_put(head);
    return written;
}

static json_object *encode_device(const p2pb_run *run, size_t index)
{
    return p2pb_record_to_json(p2pb_device_fields, &run->devices[index], run);
}

static json_object *encode_path(const p2pb_run *run, size_t index)
{
    const p2pb_path_record record = {.source = (int)index / run->device_count,
                                     .target = (int)index % run->device_count,
                                     .path = run->paths[index]};
    return p2pb_record_to_json(p2pb_path_fields, &record, run);
}

static json_object *encode_graph_node(const p2pb_run *run, size_t index)
{
    return p2pb_record_to_json(p2pb_graph_node_fields, &run->graph_nodes[index], run);
}

static json_object *encode_cell(const p2pb_run *run, size_t index)
{
    return p2pb_record_to_json(p2pb_cell_fields, &run->cells[index], run);
}

static bool write_array(const p2pb_run *run, FILE *stream, const char *key, size_t count,
                        json_object *(*encode)(const p2pb_run *run, size_t index))
{
    bool written = true;
    fprintf(stream, ",\n\"%s\":[", key);
    for (size_t i = 0; written && i < count; i++) {
        json_object *record = encode(run, i);
        const char *line = record ? as_line(record) : NULL;
        written = line != NULL;
        if (line)
            fprintf(stream, "%s\n%s", i ? "," : "", line);
        json_object_put(record);
    }
    fputs("\n]", stream);
    return written;
}

int p2pb_run_write(const p2pb_run *run, FILE *stream, p2pb_error *error)
{
    const size_t devices = (size_t)run->device_count;
    if (!write_head(run, stream) || !write_array(run, stream, "devices", devices, encode_device) ||
        !write_array(run, stream, "paths", devices * devices, encode_path) ||
        !write_array(run, stream, "graphs", run->graph_node_count, encode_graph_node) ||
        !write_array(run, stream, "cells", run->cell_count, encode_cell))
        return p2pb_fail(error, P2PB_SYSTEM, "out of memory while writing the run");
    fputs("\n}\n", stream);
    if (fflush(stream) != 0 || ferror(stream))
        return p2pb_fail(error, P2PB_SYSTEM, "cannot write the run: %m");
    return 0;
}

/* Each reader takes one item of an array, and checks what later layers rely on. */
typedef int (*item_reader)(p2pb_run *run, json_object *item, const p2pb_place *place,
                           p2pb_error *error);

static int read_device(p2pb_run *run, json_object *item, const p2pb_place *place, p2pb_error *error)
{
    const int index = (int)place->index;
    p2pb_device *device = &run->devices[index];
    if (p2pb_record_from_json(p2pb_device_fields, item, device, run, place, error) != 0)
        return -1;
    if (device->index != index)
        return p2pb_fail_at(place, error, "its index is %d, not its place", device->index);
    if (p2pb_device_is_gpu(device) && run->gpu_count++ != index)
        return p2pb_fail_at(place, error, "a GPU follows a host node");
    for (int earlier = P2PB_ALL; earlier < index; earlier++)
        if (strcmp(p2pb_run_label(run, earlier), device->label) == 0)
            return p2pb_fail_at(place, error, "the label '%s' is taken", device->label);
    return 0;
}

static int read_path(p2pb_run *run, json_object *item, const p2pb_place *place, p2pb_error *error)
{
    p2pb_path_record record = {0};
    if (p2pb_record_from_json(p2pb_path_fields, item, &record, run, place, error) != 0)
        return -1;
    if (record.source < 0 || record.target < 0 ||
        record.source * run->device_count + record.target != (int)place->index)
        return p2pb_fail_at(place, error, "paths must be ordered by source, then by target");
    run->paths[place->index] = record.path;
    return 0;
}

static int read_graph_node(p2pb_run *run, json_object *item, const p2pb_place *place,
                           p2pb_error *error)
{
    p2pb_graph_node_snapshot node = {0};
    if (p2pb_record_from_json(p2pb_graph_node_fields, item, &node, run, place, error) != 0)
        return -1;
    return p2pb_run_add_graph_node(run, &node, error);
}

static bool sums_over_targets(p2pb_pattern pattern)
{
    return pattern == P2PB_PATTERN_FANOUT || pattern == P2PB_PATTERN_ALLTOALL ||
           pattern == P2PB_PATTERN_RING || pattern == P2PB_PATTERN_BISECT;
}

static int read_cell(p2pb_run *run, json_object *item, const p2pb_place *place, p2pb_error *error)
{
    p2pb_cell *cell = p2pb_run_add_cell(run, NULL, 0, 0, 0, error);
    if (!cell || p2pb_record_from_json(p2pb_cell_fields, item, cell, run, place, error) != 0)
        return -1;
    const p2pb_pattern pattern = cell->benchmark->pattern;
    if ((cell->source == P2PB_ALL) != (pattern == P2PB_PATTERN_FANIN) ||
        (cell->target == P2PB_ALL) != sums_over_targets(pattern))
        return p2pb_fail_at(place, error, "%s has no cell from %s to %s", cell->benchmark->name,
                            p2pb_run_label(run, cell->source), p2pb_run_label(run, cell->target));
    if (cell->status == P2PB_CELL_OK && !(cell->value >= 0))
        return p2pb_fail_at(place, error, "an ok cell needs a value of 0 or more");
    if (cell->status != P2PB_CELL_OK)
        cell->value = cell->low = cell->high = NAN;
    return 0;
}

static int count_items(json_object *document, const p2pb_place *place, size_t limit, size_t *count,
                       p2pb_error *error)
{
    json_object *array = json_object_object_get(document, place->key);
    if (!json_object_is_type(array, json_type_array))
        return p2pb_fail_at(place, error, "expected an array");
    *count = json_object_array_length(array);
    if (*count > limit)
        return p2pb_fail_at(place, error, "%zu items: the limit is %zu", *count, limit);
    return 0;
}

static int read_items(p2pb_run *run, json_object *document, const p2pb_place *place,
                      item_reader read_item, p2pb_error *error)
{
    json_object *array = json_object_object_get(document, place->key);
    const size_t count = json_object_array_length(array);
    for (p2pb_place item = {.parent = place}; item.index < count; item.index++)
        if (read_item(run, json_object_array_get_idx(array, item.index), &item, error) != 0)
            return -1;
    return 0;
}

static int check_version(json_object *document, const p2pb_place *file, p2pb_error *error)
{
    const p2pb_place place = {.parent = file, .key = "version"};
    json_object *value = json_object_object_get(document, place.key);
    const int version = json_object_is_type(value, json_type_int) ? json_object_get_int(value) : 0;
    if (version < 1)
        return p2pb_fail_at(&place, error, "expected a whole number from 1");
    if (version > FORMAT_VERSION)
        return p2pb_fail_at(&place, error,
                            "format version %d is newer than the %d that p2pbench %s reads: "
                            "upgrade p2pbench",
                            version, FORMAT_VERSION, p2pb_version());
    return 0;
}

static int read_head(p2pb_run *run, json_object *document, const p2pb_place *file,
                     p2pb_error *error)
{
    const p2pb_place place = {.parent = file, .key = "started"};
    const char *started = json_object_get_string(json_object_object_get(document, place.key));
    if (started && *started) {
        struct tm parts = {0};
        const char *end = strptime(started, "%Y-%m-%dT%H:%M:%SZ", &parts);
        if (!end || *end || strlen(started) != strlen(EXAMPLE_TIME))
            return p2pb_fail_at(&place, error,
                                "expected a time like " EXAMPLE_TIME ", found '%.64s'", started);
    }
    return p2pb_record_from_json(p2pb_run_fields, document, run, run, file, error);
}

bool p2pb_is_run_document(json_object *document)
{
    const char *format = json_object_get_string(json_object_object_get(document, "format"));
    return format && strcmp(format, P2PB_RUN_FORMAT) == 0;
}

p2pb_run *p2pb_run_from_json(json_object *document, const char *name, p2pb_error *error)
{
    const p2pb_place file = {.key = name};
    const p2pb_place devices = {.parent = &file, .key = "devices"};
    const p2pb_place paths = {.parent = &file, .key = "paths"};
    const p2pb_place graphs = {.parent = &file, .key = "graphs"};
    const p2pb_place cells = {.parent = &file, .key = "cells"};
    size_t device_count = 0;
    size_t path_count = 0;
    size_t graph_node_count = 0;
    size_t cell_count = 0;
    if (check_version(document, &file, error) != 0 ||
        count_items(document, &devices, P2PB_MAX_DEVICES, &device_count, error) != 0 ||
        count_items(document, &paths, SIZE_MAX, &path_count, error) != 0 ||
        count_items(document, &graphs, P2PB_MAX_CELLS, &graph_node_count, error) != 0 ||
        count_items(document, &cells, P2PB_MAX_CELLS, &cell_count, error) != 0)
        return NULL;
    if (path_count != device_count * device_count) {
        p2pb_fail_at(&paths, error, "%zu devices need %zu paths, found %zu", device_count,
                     device_count * device_count, path_count);
        return NULL;
    }

    p2pb_run *run = p2pb_run_create(0, (int)device_count, error); /* read_device counts the GPUs */
    if (run && read_head(run, document, &file, error) == 0 &&
        read_items(run, document, &devices, read_device, error) == 0 &&
        read_items(run, document, &paths, read_path, error) == 0 &&
        read_items(run, document, &graphs, read_graph_node, error) == 0 &&
        p2pb_run_reserve_cells(run, cell_count, error) == 0 &&
        read_items(run, document, &cells, read_cell, error) == 0)
        return run;
    p2pb_run_destroy(run);
    return NULL;
}
