/* Sizes and durations. */
#include "target.h"

#include <p2pbench/units.h>
#include <string.h>

enum { CAPACITY = 32 };

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    char *text = strndup((const char *)data, size);
    uint64_t sizes[CAPACITY];
    size_t count = 0;
    p2pb_parse_sizes(text, sizes, CAPACITY, &count, NULL);
    for (size_t i = 0; i < count; i++)
        require(sizes[i] > (i ? sizes[i - 1] : 0), "sizes ascend");
    double seconds = 1;
    p2pb_parse_duration(text, &seconds, NULL);
    require(seconds > 0, "a duration is above zero");
    free(text);
    return 0;
}
