/* hwloc exports of real machines give what the corpus's EXPECTED.tsv says of each. */
#include <p2pbench/probe.h>

#include "core/base.h"
#include <criterion/criterion.h>
#include <stdio.h>
#include <stdlib.h>

typedef struct {
    const char *file;
    const char *classes;      /* from gpu0 to each other GPU; one name stands for all pairs */
    const char *pcie_classes; /* likewise; NULL where nothing is published */
    double peak_gbps;         /* from gpu0 to gpu1 */
    bool switched;
    bool assumed;
    const char *host_class; /* from gpu0 to its nearest node */
    const char *message;    /* part of the error, where one is allowed */
} expectation;

#define DGX2                                                                                       \
    "NV6", "PIX PXB PXB NODE NODE NODE NODE SYS SYS SYS SYS SYS SYS SYS SYS", 150, true, false,    \
        "PHB"

static const expectation expectations[] = {
    {"dgx2-16v100.xml", DGX2, NULL},
    {"dgx2-16v100-xml3.xml", DGX2, "XML version 3.0"},
    {"dell-xe8640-4h100.xml", "NV6", "SYS", 150, false, false, "PHB", NULL},
    {"power8-minsky-4p100.xml", "NV2 SYS SYS", NULL, 40, false, false, "NV2", NULL},
    {"pascal-2p100.xml", "PIX", "PIX", 15.75, false, false, "PHB", NULL},
    {"summit-6v100.xml", "UNKNOWN", NULL, 0, false, false, "UNKNOWN", NULL},
    {"lassen-4v100-xml1.xml", "UNKNOWN", NULL, 0, false, false, "UNKNOWN", NULL},
    {"aws-g4dn-metal-8t4.xml", "PHB NODE NODE SYS SYS SYS SYS", NULL, 15.75, false, false, "PHB",
     NULL},
    {"aws-p4d-8a100.xml", "NV12", NULL, 300, true, true, "PHB", NULL},
    {"aws-p5-8h100.xml", "NV18", NULL, 450, true, true, "PHB", NULL},
    {"aws-p6-8b200.xml", "NV18", NULL, 900, true, true, "PHB", NULL},
    {"aws-g5-8a10g.xml", "PHB", "PHB", 31.51, false, false, "UNKNOWN", NULL},
    {"gcp-n1-8v100.xml", "UNKNOWN", "PHB", 0, false, false, "PHB", NULL},
    {"supermicro-x9drg-3fermi.xml", "SYS SYS", NULL, 0, false, false, "PHB", NULL},
    {.file = "tioga-amd-mi250x.xml"},
    {.file = "gh200-quanta-noio.xml", .message = "lstopo --whole-io"},
};

static void expect_classes(const p2pb_run *run, const char *expected, bool pcie, const char *file)
{
    bool uniform = !strchr(expected, ' ');
    char row[256] = "";
    char buffer[16];
    for (int source = 0; source < (uniform ? run->gpu_count : 1); source++) {
        for (int target = 0; target < run->gpu_count; target++) {
            const p2pb_path *path = p2pb_run_path(run, source, target);
            const char *name = pcie ? p2pb_class_name(path->pcie_class)
                                    : p2pb_path_class_name(path, buffer, sizeof(buffer));
            if (source != target && uniform)
                cr_expect_str_eq(name, expected, "%s: %d to %d is %s", file, source, target, name);
            else if (source != target)
                TEXT_APPEND(row, "%s%s", row[0] ? " " : "", name);
        }
    }
    cr_expect(uniform || strcmp(row, expected) == 0, "%s: %s", file, row);
}

static void expect_paths(const p2pb_run *run, const expectation *expected)
{
    const p2pb_path *path = p2pb_run_path(run, 0, 1);
    char name[16];
    expect_classes(run, expected->classes, false, expected->file);
    if (expected->pcie_classes)
        expect_classes(run, expected->pcie_classes, true, expected->file);
    cr_expect_float_eq(path->peak_gbps, expected->peak_gbps, 0.01, "%s", expected->file);
    cr_expect_eq(path->switched, expected->switched, "%s", expected->file);
    cr_expect_eq(path->assumed, expected->assumed, "%s", expected->file);
    p2pb_path_class_name(p2pb_run_path(run, 0, p2pb_run_nearest_host(run, 0)), name, sizeof(name));
    cr_expect_str_eq(name, expected->host_class, "%s: host is %s", expected->file, name);
    for (int gpu = 1; gpu < run->gpu_count; gpu++)
        cr_expect_str_lt(run->devices[gpu - 1].wiring.pci_address,
                         run->devices[gpu].wiring.pci_address);
}

static void check_file(const char *file, long gpu_count)
{
    const expectation *expected = expectations;
    while (strcmp(expected->file, file) != 0)
        cr_assert(++expected < expectations + COUNT_OF(expectations), "%s has no row", file);
    char path[512];
    p2pb_error error = {0};
    TEXT_SET(path, "%s/topologies/%s", CORPUS_FOLDER, file);
    p2pb_run *run = p2pb_probe_xml(path, &error);
    if (!run) {
        cr_expect(expected->message && strstr(error.message, expected->message), "%s",
                  error.message);
        return;
    }
    cr_expect(expected->classes || !expected->message, "%s should be refused", file);
    cr_expect_eq(run->gpu_count, gpu_count, "%s", file);
    if (expected->classes)
        expect_paths(run, expected);
    p2pb_run_destroy(run);
}

static void check_corpus(void)
{
    FILE *list = fopen(CORPUS_FOLDER "/topologies/EXPECTED.tsv", "r");
    char line[1024];
    size_t checked = 0;
    if (!list)
        cr_skip_test("no corpus");
    cr_assert(fgets(line, sizeof(line), list)); /* the header */
    for (; fgets(line, sizeof(line), list); checked++) {
        char *rest = line;
        const char *file = strsep(&rest, "\t");
        cr_assert(rest);
        check_file(file, strtol(rest, NULL, 10));
    }
    fclose(list);
    cr_expect_eq(checked, COUNT_OF(expectations));
}

Test(corpus, every_topology_gives_what_is_expected)
{
    check_corpus();
}

Test(corpus, also_with_hwlocs_own_parser)
{
    setenv("HWLOC_LIBXML", "0", 1);
    check_corpus();
}
