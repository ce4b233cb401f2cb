#include "simulated.h"

#include <criterion/criterion.h>
#include <sim/sim.h>

p2pb_run *probe_node(const char *node, const char *faults)
{
    static p2pb_run *run;
    p2pb_error error = {0};
    p2pb_run_destroy(run);
    sim_use(node, faults);
    run = p2pb_probe(&error);
    cr_assert(run, "%s: %s", node, error.message);
    return run;
}
