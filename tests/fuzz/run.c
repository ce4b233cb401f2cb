/* Run files and logs. Whatever is accepted can be judged, and survives being saved. */
#include "target.h"

#include <p2pbench/store.h>
#include <p2pbench/verdict.h>
#include <string.h>

static char *saved(const p2pb_run *run)
{
    char *text = NULL;
    size_t length = 0;
    FILE *stream = open_memstream(&text, &length);
    require(stream && p2pb_run_write(run, stream, NULL) == 0, "the run is written");
    fclose(stream);
    return text;
}

static void require_round_trip(const p2pb_run *run)
{
    p2pb_error error = {0};
    char *first = saved(run);
    p2pb_run *again = p2pb_run_parse(first, strlen(first), "saved", &error);
    require(again != NULL, error.message);
    char *second = saved(again);
    require(strcmp(first, second) == 0, "saving twice gives the same file");
    free(second);
    p2pb_run_destroy(again);
    free(first);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    p2pb_error error = {0};
    p2pb_run *run = p2pb_run_parse((const char *)data, size, "input", &error);
    if (!run) {
        require_explained(&error);
        return 0;
    }
    p2pb_verdict verdict;
    require(p2pb_validate(run, NULL, &verdict, &error) == 0, error.message);
    p2pb_verdict_release(&verdict);
    require_round_trip(run);
    p2pb_run_destroy(run);
    return 0;
}
