/* Real logs give what the corpus's EXPECTED.tsv says. */
#include "judging.h"

#include <criterion/criterion.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* What any log may be told, however healthy its machine. */
static bool is_about_the_log(const p2pb_finding *finding)
{
    return strcmp(finding->code, "unverified") == 0 || strcmp(finding->code, "unjudged") == 0;
}

static void check_log(char *row)
{
    const char *file = strsep(&row, "\t");
    const char *outcome = strsep(&row, "\t");
    const char *code = strsep(&row, "\t");
    const char *devices = strsep(&row, "\t");
    cr_assert(devices, "a short row for %s", file);
    p2pb_error error = {0};
    p2pb_run *run = p2pb_run_load(input_format("%s/logs/%s", CORPUS_FOLDER, file), &error);
    cr_assert(run, "%s", error.message);
    const p2pb_verdict *verdict = judge(run, NULL);
    const char *found = input_format("%s;", outline(verdict));
    if (strcmp(outcome, "any") != 0)
        cr_expect_eq(verdict->level <= P2PB_WARN, strcmp(outcome, "ok") == 0, "%s: %s", file,
                     found);
    if (code[0])
        cr_expect(strstr(found, devices[0] ? input_format(" %s %s;", code, devices) : code),
                  "%s: %s", file, found);
    if (strcmp(outcome, "ok") == 0 && !strstr(row, "may warn"))
        for (size_t i = 0; i < verdict->finding_count; i++)
            cr_expect(is_about_the_log(&verdict->findings[i]), "%s: %s", file, full_text(verdict));
    p2pb_run_destroy(run);
}

Test(corpus, every_log_gives_what_is_expected)
{
    if (!CORPUS_FOLDER[0])
        cr_skip_test("no corpus");
    FILE *table = fopen(CORPUS_FOLDER "/logs/EXPECTED.tsv", "r");
    cr_assert(table);
    char *row = NULL;
    size_t capacity = 0;
    int rows = 0;
    while (getline(&row, &capacity, table) > 0)
        if (rows++ > 0)
            check_log(row);
    free(row);
    fclose(table);
    cr_assert_gt(rows, 1);
}
