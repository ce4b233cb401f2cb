#ifndef P2PB_TESTS_PROBE_SIMULATED_H
#define P2PB_TESTS_PROBE_SIMULATED_H

#include <p2pbench/probe.h>

/* Probes a fresh simulated node. The run lasts until the next call. */
p2pb_run *probe_node(const char *node, const char *faults);

#endif
