#include "core/base.h"
#include "store/fields.h"
#include "support/command.h"
#include "support/inputs.h"
#include "support/random.h"

#include <criterion/criterion.h>
#include <locale.h>
#include <math.h>
#include <p2pbench/capability.h>
#include <p2pbench/units.h>
#include <stdlib.h>
#include <string.h>

/* Every later release must open this file, so it never changes. */
#define VERSION_1 SEEDS "run/version-1.json"
#define VERSION_2 SEEDS "run/version-2.json"

static int count_names(const char *const *names)
{
    int count = 0;
    while (names[count])
        count++;
    return count;
}

static void scramble_text(char *text, size_t capacity, uint64_t *state)
{
    const int length = random_below(state, (int)capacity);
    for (int i = 0; i < length; i++)
        text[i] = (char)(1 + random_below(state, 255));
}

/* Gives every field of a zeroed record, but for its devices and benchmark, some value. */
/* NOLINTNEXTLINE(misc-no-recursion): it goes only as deep as the tables nest */
static void scramble(const p2pb_field *field, void *record, uint64_t *state)
{
    for (; field->key; field++) {
        void *member = (char *)record + field->offset;
        const uint64_t bits[2] = {random_bits(state), random_bits(state)};
        if (field->kind == P2PB_FIELD_RECORD)
            scramble(field->fields, member, state);
        else if (field->names)
            *(int *)member = random_below(state, count_names(field->names));
        else if (field->kind == P2PB_FIELD_BOOL)
            *(bool *)member = bits[0] & 1;
        else if (field->kind == P2PB_FIELD_ANSWER)
            *(int *)member = random_below(state, P2PB_YES + 1);
        else if (field->kind == P2PB_FIELD_REAL)
            *(double *)member = bits[0] % 4 ? exp(20 * random_normal(state)) : NAN;
        else if (field->kind == P2PB_FIELD_TEXT)
            scramble_text(member, field->size, state);
        else if (field->kind == P2PB_FIELD_WORDS)
            p2pb_text_set(member, field->size, "%s", bits[0] & 1 ? "one two" : "");
        else if (field->kind == P2PB_FIELD_NUMBERS)
            for (size_t i = 0; i < bits[0] % (field->size / sizeof(int) + 1); i++)
                ((int *)member)[i] = 1 + random_below(state, 999);
        else if (field->kind == P2PB_FIELD_PROPERTIES)
            p2pb_property_set(member, "a \"key\"", "%d\n", random_below(state, 99));
        else if (field->kind != P2PB_FIELD_DEVICE && field->kind != P2PB_FIELD_BENCHMARK)
            memcpy(member, bits, field->size);
    }
}

/* NOLINTNEXTLINE(misc-no-recursion): it goes only as deep as the tables nest */
static void expect_same(const p2pb_field *field, const void *left, const void *right)
{
    for (; field->key; field++) {
        const char *a = (const char *)left + field->offset;
        const char *b = (const char *)right + field->offset;
        if (field->kind == P2PB_FIELD_RECORD)
            expect_same(field->fields, a, b);
        else if (field->kind == P2PB_FIELD_TEXT ? strcmp(a, b) != 0
                                                : memcmp(a, b, field->size) != 0)
            cr_assert_fail("%s differs", field->key);
    }
}

static void add_random_cell(p2pb_run *run, uint64_t *state)
{
    const bool sum = random_below(state, 2);
    p2pb_cell *cell = p2pb_run_add_cell(
        run, p2pb_benchmark_find(sum ? "fanin.sm.read" : "latency.load"),
        sum ? P2PB_ALL : random_below(state, run->device_count), random_below(state, 2), 0, NULL);
    scramble(p2pb_cell_fields, cell, state);
    if (cell->status == P2PB_CELL_OK)
        cell->value = random_uniform(state);
    else
        cell->value = cell->low = cell->high = NAN;
}

static p2pb_run *random_run(uint64_t *state)
{
    p2pb_run *run = p2pb_run_create(2 + random_below(state, 3), random_below(state, 3), NULL);
    scramble(p2pb_run_fields, run, state);
    TEXT_SET(run->started, "2027-01-02T08:00:00Z");
    for (int index = 0; index < run->device_count; index++) {
        p2pb_device *device = &run->devices[index];
        const p2pb_device plain = *device;
        scramble(p2pb_device_fields, device, state);
        TEXT_SET(device->label, "%s", plain.label);
        device->index = index;
        device->type = plain.type;
    }
    for (int path = 0; path < run->device_count * run->device_count; path++) {
        p2pb_path_record record = {0};
        scramble(p2pb_path_fields, &record, state);
        run->paths[path] = record.path;
    }
    for (int i = 0; i < 20; i++) {
        p2pb_graph_node_snapshot node = {0};
        scramble(p2pb_graph_node_fields, &node, state);
        p2pb_run_add_graph_node(run, &node, NULL);
        add_random_cell(run, state);
    }
    return run;
}

Test(run_file, any_run_comes_back_whole)
{
    for (uint64_t seed = 0; seed < 30; seed++) {
        uint64_t state = seed;
        p2pb_run *run = random_run(&state);
        const p2pb_run *read = input_parse(input_from_run(run));
        cr_assert(read->device_count == run->device_count && read->gpu_count == run->gpu_count &&
                  read->cell_count == run->cell_count &&
                  read->graph_node_count == run->graph_node_count);
        expect_same(p2pb_run_fields, run, read);
        for (int i = 0; i < run->device_count; i++)
            expect_same(p2pb_device_fields, &run->devices[i], &read->devices[i]);
        for (int i = 0; i < run->device_count * run->device_count; i++)
            expect_same(p2pb_path_fields, &(p2pb_path_record){.path = run->paths[i]},
                        &(p2pb_path_record){.path = read->paths[i]});
        for (size_t i = 0; i < run->cell_count; i++) {
            expect_same(p2pb_cell_fields, &run->cells[i], &read->cells[i]);
            expect_same(p2pb_graph_node_fields, &run->graph_nodes[i], &read->graph_nodes[i]);
        }
        p2pb_run_destroy(run);
    }
}

static size_t alignment_of(const p2pb_field *field)
{
    if (field->kind == P2PB_FIELD_TEXT || field->kind == P2PB_FIELD_WORDS)
        return 1;
    return field->size < sizeof(double) ? field->size : sizeof(double);
}

/* What lies between one field and the next must be no more than padding. */
/* NOLINTNEXTLINE(misc-no-recursion): it goes only as deep as the tables nest */
static void expect_tiled(const p2pb_field *fields, size_t record_size)
{
    for (const p2pb_field *field = fields; field->key; field++) {
        const size_t end = field->offset + field->size;
        bool adjoins = record_size - end < sizeof(double);
        for (const p2pb_field *next = fields; next->key; next++)
            adjoins |= next->offset >= end && next->offset - end < alignment_of(next);
        cr_assert(adjoins, "the member after %s has no row in its table", field->key);
        if (field->fields)
            expect_tiled(field->fields, field->size);
    }
}

Test(run_file, no_member_is_left_out_of_its_table)
{
    expect_tiled(p2pb_run_fields, offsetof(p2pb_run, device_count));
    expect_tiled(p2pb_device_fields, sizeof(p2pb_device));
    expect_tiled(p2pb_path_fields, sizeof(p2pb_path_record));
    expect_tiled(p2pb_cell_fields, sizeof(p2pb_cell));
    expect_tiled(p2pb_graph_node_fields, sizeof(p2pb_graph_node_snapshot));
    expect_tiled(p2pb_capability_fields, sizeof(p2pb_capability_info));
}

/* Takes away what version 2 added to a version 1 run. */
static json_object *as_version_1(const p2pb_run *run)
{
    json_object *file = json_tokener_parse(input_from_run(run));
    json_object_object_add(file, "version", json_object_new_int(1));
    for (int i = 0; i < run->device_count; i++) {
        json_object *device =
            json_object_array_get_idx(json_object_object_get(file, "devices"), (size_t)i);
        json_object_object_del(device, "host");
        json_object_object_del(device, "ordinal");
        json_object_object_del(json_object_object_get(device, "health"), "memory");
        json_object_object_del(json_object_object_get(device, "health"), "fabric");
        json_object_object_add(json_object_object_get(device, "capabilities"), "device_id",
                               json_object_new_int(i));
    }
    for (size_t i = 0; i < run->cell_count; i++)
        json_object_object_del(json_object_array_get_idx(json_object_object_get(file, "cells"), i),
                               "reason");
    return file;
}

Test(run_file, version_1_opens_whole)
{
    const char *text = command_read_file(VERSION_1);
    const p2pb_run *run = input_parse(text);
    cr_assert(run->origin == P2PB_SIMULATED && run->gpu_count == 2 && run->graph_node_count > 0);
    cr_assert_str_eq(p2pb_property_get(&run->tags, "rack"), "r1");
    cr_assert(p2pb_run_find_cell(run, "copy.ce.write", 0, 1)->verified);
    json_object *stored = json_tokener_parse(text);
    json_object *opened = as_version_1(run);
    cr_assert(json_object_equal(stored, opened));
    json_object_put(opened);
    json_object_put(stored);
}

Test(run_file, version_2_opens_whole)
{
    const char *text = command_read_file(VERSION_2);
    const p2pb_run *run = input_parse(text);
    cr_assert(run->policy[0] && run->devices[1].health.xids[0] == 63);
    json_object *stored = json_tokener_parse(text);
    json_object *opened = json_tokener_parse(input_from_run(run));
    cr_assert(json_object_equal(stored, opened));
    json_object_put(opened);
    json_object_put(stored);
}

Test(run_file, the_form_of_the_json_does_not_matter)
{
    const char *text = command_read_file(VERSION_1);
    const char *const forms[] = {
        input_format("\xef\xbb\xbf%s\n\n", input_replace(text, "\n", "\r\n")),
        input_replace(input_replace(text, "\"version\":1,", ""), "]\n}", "],\"version\":1}"),
        input_replace(text, "{\"benchmark\":", "{\"added_later\":[1],\"benchmark\":"),
        input_replace(input_replace(text, "\"origin\":\"simulated\",", ""),
                      "\"cells\":", "\"origin\" : \"simulated\", \"cells\":"),
    };
    for (size_t i = 0; i < COUNT_OF(forms); i++)
        cr_assert_str_eq(input_from_run(input_parse(forms[i])), input_from_run(input_parse(text)),
                         "form %zu", i);
}

Test(run_file, damage_is_refused_with_its_place_and_cause)
{
    static const char *const cases[][3] = {
        {"\"version\":1", "\"version\":3", "version: format version 3 is newer"},
        {"\"version\":1", "\"version\":\"1\"", "version: expected a whole number"},
        {"\"version\":1,", "\"version\":1", "line 4: broken JSON"},
        {"p2pbench-run", "other", "neither a run file"},
        {"\"simulated\"", "\"guessed\"", "origin: expected one of measured, imported, simulated"},
        {"\"started\":\"", "\"started\":\"x", "started: expected a time"},
        {"\"complete\":true,", "", "complete: missing"},
        {"\"gpus_lost\":0", "\"gpus_lost\":1e3", "gpus_lost: expected a 32-bit whole number"},
        {"\"soak_seconds\":0", "\"soak_seconds\":NaN", "soak_seconds: expected a number or null"},
        {"\"profile\":\"", "\"profile\":\"a very long name ", "a string under 16 bytes"},
        {"\"label\":\"gpu1\"", "\"label\":\"gpu0\"", "devices[1]: the label 'gpu0' is taken"},
        {"\"index\":1", "\"index\":7", "devices[1]: its index is 7"},
        {"\"type\":4", "\"type\":10", "devices[0].type: expected the number"},
        {"\"width\":", "\"breadth\":", "devices[0].wiring.pcie_gpu.width: missing"},
        {"\n],\n\"graphs\":[", ",{}],\"graphs\":[", "paths, found"},
        {"\"paths\":[", "\"paths\":[{},", "paths[0].source: missing"},
        {"{\"source\":\"gpu0\"", "{\"source\":\"gpu1\"", "paths[0]: paths must be ordered"},
        {"\"cells\":[", "\"sells\":[", "cells: expected one array"},
        {"\"cells\":[", "\"cells\":[],\"cells\":[", "cells: expected one array"},
        {"\n]\n}", ",\n]\n}", "broken JSON"},
        {"\n]\n}", "\n],}", "broken JSON"},
        {"\"cells\":[", "\"cells\":[7,", "cells[0]: expected an object"},
        {"\"copy.ce.write\"", "7", "expected the name of a benchmark, found 7"},
        {"\"copy.ce.write\"", "\"fanin.ce.write\"", "fanin.ce.write has no cell from"},
        {"write\",\"source\":\"gpu0\"", "write\",\"source\":\"gpu9\"", "found \"gpu9\""},
        {"\"bytes\":", "\"bytes\":-", ".bytes: expected a whole number from 0"},
        {"\"value\":", "\"value\":null,\"was\":", "an ok cell needs a value"},
    };
    const char *text = command_read_file(VERSION_1);
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        input_expect_refusal(input_replace(text, cases[i][0], cases[i][1]), cases[i][2]);
    input_expect_refusal(input_format("%s%s", text, text), "several runs in one file");
    input_expect_refusal(input_format("%s$ ", text), "text follows the end");
    input_expect_refusal(input_format("$ cat run.json\n%s", text), "line 1: a run file starts");
    for (int length = 1; length < (int)strlen(text) - 2; length += 211)
        input_expect_refusal(input_format("%.*s", length, text), "the file is cut short");
}

Test(run_file, a_decimal_comma_in_the_locale_changes_nothing)
{
    const char *folder = command_scratch();
    const command *made = command_run(&(command_options){.program = "localedef"},
                                      WORDS("-i", "de_DE", "-f", "ISO-8859-1", "./comma"));
    if (made->status != 0)
        cr_skip_test("the locales package is missing");
    const char *log = command_read_file(SEEDS "run/sample.txt");
    const char *text = command_read_file(VERSION_1);
    const char *stored = input_from_run(input_parse(text));
    const char *imported = input_from_run(input_parse(log));
    setenv("LOCPATH", folder, 1);
    cr_assert_not_null(setlocale(LC_ALL, "comma"));
    cr_assert_str_eq(input_format("%.1f", 0.5), "0,5");

    cr_assert_str_eq(input_from_run(input_parse(text)), stored);
    cr_assert_str_eq(input_from_run(input_parse(log)), imported);
    double seconds = 0;
    cr_assert(p2pb_parse_duration("1.5s", &seconds, NULL) == 0 && seconds == 1.5);
}
