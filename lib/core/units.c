#include <p2pbench/units.h>

#include "core/base.h"
#include "core/number.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

typedef struct {
    const char *suffix; /* NULL ends a table */
    double factor;
} unit;

static const unit size_units[] = {
    {"", 1},         {"B", 1},       {"K", 0x1p10},   {"KB", 0x1p10},  {"KiB", 0x1p10},
    {"M", 0x1p20},   {"MB", 0x1p20}, {"MiB", 0x1p20}, {"G", 0x1p30},   {"GB", 0x1p30},
    {"GiB", 0x1p30}, {"T", 0x1p40},  {"TB", 0x1p40},  {"TiB", 0x1p40}, {NULL, 0},
};

static const unit duration_units[] = {
    {"", 1}, {"ms", 1e-3}, {"s", 1}, {"m", 60}, {"min", 60}, {"h", 3600}, {"d", 86400}, {NULL, 0},
};

static const double LARGEST_SIZE_BYTES = 0x1p50;
static const double LONGEST_SECONDS = 1e9;

/* A number and a suffix from the table; NaN if the text is anything else. */
static double quantity(const char *text, const unit *units)
{
    double number = 0;
    const char *suffix = p2pb_scan_number(text + strspn(text, " "), &number);
    for (; suffix && units->suffix; units++)
        if (strcasecmp(suffix + strspn(suffix, " "), units->suffix) == 0)
            return number * units->factor;
    return NAN;
}

int p2pb_parse_size(const char *text, uint64_t *bytes, p2pb_error *error)
{
    const double size = quantity(text, size_units);
    if (!(size >= 1 && size <= LARGEST_SIZE_BYTES && size == floor(size)))
        return p2pb_fail(error, P2PB_BAD_INPUT,
                         "'%s' is not a size: give a whole number of bytes from 1 to 1024T, "
                         "such as 4096, 4K or 64MiB",
                         text);
    *bytes = (uint64_t)size;
    return 0;
}

typedef struct {
    uint64_t *sizes;
    size_t capacity;
    size_t count;
} size_set;

static int insert_size(size_set *set, uint64_t bytes, p2pb_error *error)
{
    size_t place = 0;
    while (place < set->count && set->sizes[place] < bytes)
        place++;
    if (place < set->count && set->sizes[place] == bytes)
        return 0;
    if (set->count == set->capacity)
        return p2pb_fail(error, P2PB_BAD_INPUT, "too many sizes: the limit is %zu", set->capacity);
    memmove(&set->sizes[place + 1], &set->sizes[place], (set->count - place) * sizeof bytes);
    set->sizes[place] = bytes;
    set->count++;
    return 0;
}

/* A range always includes its end, even if doubling passes over it. */
static int insert_range(size_set *set, char *first_text, p2pb_error *error)
{
    const char *last_text = first_text;
    char *dots = strstr(first_text, "..");
    if (dots) {
        *dots = '\0';
        last_text = dots + 2;
    }
    uint64_t first = 0;
    uint64_t last = 0;
    if (p2pb_parse_size(first_text, &first, error) != 0 ||
        p2pb_parse_size(last_text, &last, error) != 0)
        return -1;
    if (first > last)
        return p2pb_fail(error, P2PB_BAD_INPUT, "the range '%s..%s' ends below its start",
                         first_text, last_text);
    for (uint64_t bytes = first; bytes < last; bytes *= 2)
        if (insert_size(set, bytes, error) != 0)
            return -1;
    return insert_size(set, last, error);
}

int p2pb_parse_sizes(const char *text, uint64_t *sizes, size_t capacity, size_t *count,
                     p2pb_error *error)
{
    char *copy = strdup(text);
    if (!copy)
        return p2pb_fail(error, P2PB_SYSTEM, "out of memory for a list of sizes");
    size_set set = {.capacity = capacity};
    set.sizes = sizes;
    int result = 0;
    for (char *rest = copy; rest && result == 0;)
        result = insert_range(&set, strsep(&rest, ","), error);
    free(copy);
    if (result == 0)
        *count = set.count;
    return result;
}

int p2pb_parse_duration(const char *text, double *seconds, p2pb_error *error)
{
    const double duration = quantity(text, duration_units);
    if (!(duration > 0 && duration <= LONGEST_SECONDS))
        return p2pb_fail(error, P2PB_BAD_INPUT,
                         "'%s' is not a duration: give one above zero, such as 500ms, 30s, 10m, "
                         "2h or 2d",
                         text);
    *seconds = duration;
    return 0;
}

const char *p2pb_format_size(uint64_t bytes, char *text, size_t capacity)
{
    static const char *const suffixes[] = {"B", "KiB", "MiB", "GiB", "TiB"};
    size_t power = 0;
    for (; bytes != 0 && bytes % 1024 == 0 && power + 1 < COUNT_OF(suffixes); power++)
        bytes /= 1024;
    p2pb_text_set(text, capacity, "%" PRIu64 " %s", bytes, suffixes[power]);
    return text;
}
