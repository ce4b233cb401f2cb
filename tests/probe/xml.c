/* hwloc exports as people save them, and broken ones. */
#include <p2pbench/probe.h>

#include "core/base.h"
#include "support/command.h"
#include "support/random.h"
#include <criterion/criterion.h>

/* clang-format off */
#define SETS(mask)                                                                                 \
    " cpuset=\"" mask "\" complete_cpuset=\"" mask "\" nodeset=\"" mask                            \
    "\" complete_nodeset=\"" mask "\""
#define SOCKET(number, mask, io)                                                                   \
    "<object type=\"Package\" os_index=\"" number "\"" SETS(mask) ">\n"                            \
    "<object type=\"NUMANode\" os_index=\"" number "\"" SETS(mask) " local_memory=\"4096\"/>\n"    \
    "<object type=\"PU\" os_index=\"" number "\"" SETS(mask) "/>\n" io "</object>\n"
#define HOST_BRIDGE(below)                                                                         \
    "<object type=\"Bridge\" bridge_type=\"0-1\" bridge_pci=\"0000:[00-ff]\">\n" below "</object>\n"
#define PCI(bus, type, gbps)                                                                       \
    " pci_busid=\"0000:" bus ":00.0\" pci_type=\"" type " [0000:0000] 00\" pci_link_speed=\"" gbps \
    "\""
#define BRIDGE(bus, gbps, below)                                                                   \
    "<object type=\"Bridge\" bridge_type=\"1-1\" bridge_pci=\"0000:[00-ff]\""                      \
    PCI(bus, "0604 [8086:0001]", gbps) ">\n" below "</object>\n"
#define DEVICE(bus, index, type, gbps)                                                             \
    "<object type=\"PCIDev\" gp_index=\"" index "\"" PCI(bus, type, gbps) "/>\n"
#define A100_CARD(bus, index, gbps) BRIDGE(bus, gbps, DEVICE(bus, index, "0302 [10de:20b5]", gbps))

/* gpu0 and gpu1 share a switch with a Gen3 uplink, and gpu2 idles on the other socket, beside the
 * BMC's display. The file lists gpu2 first. */
#define MACHINE                                                                                    \
    "<object type=\"Machine\" os_index=\"0\"" SETS("0x3") ">\n"                                    \
    SOCKET("0", "0x1", HOST_BRIDGE(A100_CARD("a0", "902", "4.0")                                   \
                                   DEVICE("a1", "903", "0300 [1a03:2000]", "0.5")))                \
    SOCKET("1", "0x2", HOST_BRIDGE(BRIDGE("10", "15.75", BRIDGE("11", "15.75",                     \
           A100_CARD("1a", "900", "31.5") A100_CARD("1b", "901", "31.5")))))                       \
    "</object>\n"
#define MATRIX(mbps)                                                                               \
    "<distances2 type=\"PCIDev\" nbobjs=\"3\" kind=\"9\" name=\"NVLinkBandwidth\" "                \
    "indexing=\"gp\">\n<indexes length=\"12\">900 901 902 </indexes>\n"                            \
    "<u64values length=\"28\">0 " mbps " 0 " mbps " 0 0 0 0 0 </u64values>\n</distances2>\n"
#define TOPOLOGY(matrix) "<topology version=\"2.0\">\n" MACHINE matrix "</topology>\n"
#define HEADER "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n"
/* clang-format on */

static const char clean[] = HEADER TOPOLOGY(MATRIX("300000"));

static p2pb_run *probe_text(const char *text, p2pb_error *error)
{
    command_scratch();
    command_write_file("node.xml", text);
    return p2pb_probe_xml("node.xml", error);
}

static void expect_the_machine(const char *text)
{
    p2pb_error error = {0};
    p2pb_run *run = probe_text(text, &error);
    cr_assert(run, "%s", error.message);
    cr_assert(run->gpu_count == 3 && run->device_count == 5);
    cr_expect_str_eq(run->devices[2].wiring.pci_address, "0000:a0:00.0");
    cr_expect(run->devices[0].wiring.numa_node == 1 && run->devices[2].wiring.numa_node == 0);

    const p2pb_path *bridged = p2pb_run_path(run, 0, 1);
    cr_expect(bridged->nvlinks == 12 && bridged->pcie_class == P2PB_CLASS_PIX);
    cr_expect_float_eq(bridged->pcie_gbps, 31.5, 0.1, "the uplink is not on the way");
    const p2pb_path *far = p2pb_run_path(run, 2, 0);
    cr_expect(far->path_class == P2PB_CLASS_SYS && far->hops == 4);
    cr_expect_float_eq(far->peak_gbps, 15.75, 0.01);
    cr_expect_str_eq(far->limit, "uplink of PCIe switch 0000:11:00.0");
    cr_expect_float_eq(p2pb_run_path(run, 3, 2)->peak_gbps, 31.5, 0.1, "idling is no limit");
    p2pb_run_destroy(run);
}

static void expect_refusal(const char *text, const char *cause)
{
    p2pb_error error = {0};
    cr_expect_null(probe_text(text, &error));
    cr_expect_eq(error.status, P2PB_BAD_INPUT);
    cr_expect(strstr(error.message, "node.xml") && strstr(error.message, cause), "%s",
              error.message);
}

Test(xml, gives_classes_limits_and_affinity)
{
    expect_the_machine(clean);
}

Test(xml, link_speeds_that_hwloc_doubled_are_not_more_links)
{
    expect_the_machine(TOPOLOGY(MATRIX("600000")));
}

Test(xml, reads_what_people_save)
{
    char crlf[2 * sizeof(clean)] = "\xef\xbb\xbf";
    for (const char *at = clean; *at; at++)
        TEXT_APPEND(crlf, "%s%c", *at == '\n' ? "\r" : "", *at);
    expect_the_machine(crlf);
    expect_the_machine("\x1b[32mme@node\x1b[0m$ lstopo --of xml\n" HEADER
                       "<!-- a <topology> -->\n" TOPOLOGY("<!-- -->" MATRIX("300000")) "me@node$ ");
}

Test(xml, names_the_cause_and_place_of_a_refusal)
{
    expect_refusal("<system version=\"1\"></system>", "not an hwloc topology");
    expect_refusal("<topology>\n<object>\n</info>\n</topology>", "line 3: a closing tag");
    expect_refusal("<topology>\n<object\n</topology>", "line 2: a tag lacks");
    expect_refusal("<topology>\n<object>\n<info na", "line 3: the file is cut short");
    expect_refusal("<topology>\n<object cpuset=\"0x1\"/></topology>", "line 2: an object's cpuset");
    expect_refusal("<topology></topology>\n<topology></topology>", "line 2: a second topology");
    expect_refusal("<topology version=\"9.0\">\n" MACHINE "</topology>", "XML version 9.0");

    char deep[1024] = "<topology>";
    for (int level = 0; level < 100; level++)
        TEXT_APPEND(deep, "<object>");
    expect_refusal(deep, "limit");
}

Test(xml, a_file_cut_anywhere_is_refused)
{
    uint64_t seed = 5;
    for (int round = 0; round < 100; round++) {
        char cut[sizeof(clean)];
        TEXT_SET(cut, "%.*s", 1 + random_below(&seed, sizeof(clean) - 3), clean);
        expect_refusal(cut, "");
    }
}
