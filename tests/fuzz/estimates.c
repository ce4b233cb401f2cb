/* P2PCapabilityInfo records as JSON and CSV. */
#include "target.h"

#include <math.h>
#include <p2pbench/capability.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    p2pb_error error = {0};
    p2pb_capabilities records;
    if (p2pb_capabilities_load(as_file(data, size), &records, &error) != 0) {
        require_explained(&error);
        return 0;
    }
    for (size_t i = 0; i < records.count; i++) {
        const p2pb_capability_info *record = &records.items[i];
        require(isfinite(record->estimated_bandwidth_gbps) && record->estimated_bandwidth_gbps >= 0,
                "a bandwidth is a plain number");
        require(record->access_type <= P2PB_ACCESS_UNIFIED_MEMORY, "an access type exists");
    }
    p2pb_capabilities_release(&records);
    return 0;
}
