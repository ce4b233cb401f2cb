/* Runs and surveys made by hand, and what the report layer prints of them. */
#ifndef P2PB_TESTS_REPORT_FIXTURE_H
#define P2PB_TESTS_REPORT_FIXTURE_H

#include "support/command.h"

#include <criterion/criterion.h>
#include <json-c/json.h>
#include <p2pbench/report.h>
#include <string.h>

/* One string that is markup, a formula, a command and a terminal escape, and not all UTF-8. */
#define HOSTILE "=1+1,\"'`touch x`@y %s%n &#x0; <script>|*\\\033[2J\xff\n$(z)\\"

typedef enum {
    VIEW_BENCHMARKS,
    VIEW_INFO,
    VIEW_TOPOLOGY,
    VIEW_CAPABILITIES,
    VIEW_CELLS,
    VIEW_SUMMARY,
    VIEW_VALIDATION,
    VIEW_COMPARISON,
    VIEW_HISTORY,
    VIEW_FLEET,
    VIEW_COUNT,
} view;

/* All that the fixture returns lasts until the test ends. */

/* A simulated node of H100s on NVSwitch, with two host nodes and every `standard` cell at its
 * estimate. Whatever joins `slow_gpu` to another GPU runs at 60%; -1 for a healthy node. */
p2pb_run *make_node(int gpu_count, int slow_gpu);
p2pb_run *make_hostile_node(void);
p2pb_cell *cell_of(p2pb_run *run, const char *benchmark, int source, int target);

/* Adds copy.ce.write from gpu0 to gpu1 at 4 KiB to 16 MiB, costing 3000 ns and 400 GB/s. */
void add_sweep(p2pb_run *run);

const p2pb_verdict *verdict_of(const p2pb_run *run);

/* Thirty entries with the run's findings and one series. Entry 7 fails; the last is the run. */
const p2pb_survey *survey_of(const p2pb_run *run, bool over_time);

int print_view(const p2pb_output *output, view which, const p2pb_run *run, p2pb_error *error);
const char *printed(view which, p2pb_format format, const p2pb_run *run);
json_object *printed_json(view which, const p2pb_run *run); /* parsed strictly */
json_object *at(json_object *root, const char *pointer);    /* "/findings/0/code" */
const char *text_at(json_object *root, const char *pointer);

/* The HTML page of a run, of its history, or of its fleet. */
const char *page_of(view which, const p2pb_run *run);

/* The text with each run of spaces made one, so that a test need not count them. */
const char *squeezed(const char *text);
int occurrences(const char *text, const char *part);
int widest_line(const char *text);

#define assert_has(text, part) cr_assert(strstr((text), (part)), "no '%s' in:\n%.6000s", part, text)
#define assert_lacks(text, part) cr_assert(!strstr((text), (part)), "'%s' in:\n%.6000s", part, text)

#endif
