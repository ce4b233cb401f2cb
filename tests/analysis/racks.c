/* What sets the hosts of a rack apart. */
#include "judging.h"

#include <criterion/criterion.h>
#include <support/rack.h>

static void set_on_tray(p2pb_run *run, int tray, const char *key, const char *value)
{
    for (int gpu = tray * TRAY_GPUS; gpu < (tray + 1) * TRAY_GPUS; gpu++)
        p2pb_property_set(&run->devices[gpu].properties, key, "%s", value);
}

Test(racks, a_tray_with_another_driver_or_vbios_warns)
{
    p2pb_run *run = rack_measure(3, P2PB_QUICK, 1);
    p2pb_property_set(&run->devices[0].properties, "vbios", "97.00.00");
    EXPECT_OUTLINE(judge(run, NULL), "pass");
    set_on_tray(run, 0, "driver", "570.1");
    set_on_tray(run, 2, "vbios", "99.00.00");
    const p2pb_verdict *verdict = judge(run, NULL);
    EXPECT_OUTLINE(
        verdict,
        "warn: warn mixed-versions gpu0 gpu1 gpu2 gpu3; warn mixed-versions gpu8 gpu9 gpu10 gpu11");
    EXPECT_TEXT(verdict, "tray0 has 570.1");
    p2pb_run_destroy(run);
}
