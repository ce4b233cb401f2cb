/* Times the C API on one run file, for scripts/benchmark. Prints a name and seconds per call. */
#include <p2pbench/p2pbench.h>
#include <stdio.h>
#include <time.h>

enum { REPEATS = 11 };

typedef struct {
    const char *path;
    p2pb_run *run;
    FILE *sink;
} workload;

static int load(const workload *work, p2pb_error *error)
{
    p2pb_run *run = p2pb_run_load(work->path, error);
    const int result = run ? 0 : -1;
    p2pb_run_destroy(run);
    return result;
}

static int write_run(const workload *work, p2pb_error *error)
{
    return p2pb_run_write(work->run, work->sink, error);
}

static int resolve(const workload *work, p2pb_error *error)
{
    (void)error;
    p2pb_topology_resolve(work->run);
    return 0;
}

static int list_capabilities(const workload *work, p2pb_error *error)
{
    p2pb_capabilities capabilities;
    if (p2pb_capabilities_of(work->run, true, &capabilities, error) != 0)
        return -1;
    p2pb_capabilities_release(&capabilities);
    return 0;
}

static int validate(const workload *work, p2pb_error *error)
{
    p2pb_verdict verdict;
    if (p2pb_validate(work->run, NULL, &verdict, error) != 0)
        return -1;
    p2pb_verdict_release(&verdict);
    return 0;
}

static int compare(const workload *work, p2pb_error *error)
{
    p2pb_verdict verdict;
    if (p2pb_compare(work->run, work->run, NULL, &verdict, error) != 0)
        return -1;
    p2pb_verdict_release(&verdict);
    return 0;
}

static const struct {
    const char *name;
    int (*call)(const workload *work, p2pb_error *error);
} calls[] = {
    {"p2pb_run_load", load},
    {"p2pb_run_write", write_run},
    {"p2pb_topology_resolve", resolve},
    {"p2pb_capabilities_of", list_capabilities},
    {"p2pb_validate", validate},
    {"p2pb_compare", compare},
};

static double now_seconds(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + 1e-9 * (double)now.tv_nsec;
}

static void time_calls(const workload *work, p2pb_error *error)
{
    for (size_t i = 0; i < sizeof calls / sizeof calls[0]; i++) {
        for (int repeat = 0; repeat < REPEATS; repeat++) {
            const double start = now_seconds();
            if (calls[i].call(work, error) != 0)
                return;
            printf("%s %.6f\n", calls[i].name, now_seconds() - start);
        }
    }
}

int main(int argc, char **argv)
{
    if (argc != 2) {
        fprintf(stderr, "usage: %s RUN\n", argv[0]);
        return 2;
    }
    FILE *sink = fopen("/dev/null", "w");
    if (!sink) {
        perror("/dev/null");
        return 2;
    }
    p2pb_error error = {0};
    const workload work = {.path = argv[1], .run = p2pb_run_load(argv[1], &error), .sink = sink};
    if (work.run)
        time_calls(&work, &error);
    p2pb_run_destroy(work.run);
    fclose(sink);
    if (error.status != P2PB_OK)
        fprintf(stderr, "%s\n", error.message);
    return error.status != P2PB_OK;
}
