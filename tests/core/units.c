#include "core/base.h"
#include "core/number.h"
#include "support/random.h"

#include <criterion/criterion.h>
#include <math.h>
#include <p2pbench/units.h>
#include <string.h>

Test(units, sizes_are_powers_of_1024)
{
    static const struct {
        const char *text;
        uint64_t bytes;
    } cases[] = {{"4096", 4096},      {"4K", 4096},    {"4k", 4096},   {"64MiB", 64 << 20},
                 {"64 MB", 64 << 20}, {"1G", 1 << 30}, {"1.5K", 1536}, {"1T", 1ULL << 40}};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        uint64_t bytes = 0;
        cr_assert_eq(p2pb_parse_size(cases[i].text, &bytes, NULL), 0, "%s", cases[i].text);
        cr_assert_eq(bytes, cases[i].bytes, "%s", cases[i].text);
    }
}

Test(units, a_bad_size_is_named)
{
    static const char *const cases[] = {"",    "0",    "-4K", "K",    "4X",
                                        "0.5", "0x10", "inf", "1e30", "4K4"};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        p2pb_error error = {0};
        uint64_t bytes = 7;
        cr_assert_eq(p2pb_parse_size(cases[i], &bytes, &error), -1, "%s", cases[i]);
        cr_assert(bytes == 7 && error.status == P2PB_BAD_INPUT && strstr(error.message, cases[i]));
    }
}

Test(units, lists_come_back_ascending_without_repeats)
{
    const uint64_t expected[] = {1000, 4096, 8192, 16384, 20480};
    uint64_t sizes[COUNT_OF(expected)];
    size_t count = 0;
    cr_assert_eq(p2pb_parse_sizes("8K, 4K..20K,1000", sizes, COUNT_OF(sizes), &count, NULL), 0);
    cr_assert_eq(count, COUNT_OF(expected));
    cr_assert_arr_eq(sizes, expected, sizeof expected);

    static const char *const refused[] = {"1..1G", "8K..4K", "4K..", "4K,,8K", ""};
    for (size_t i = 0; i < COUNT_OF(refused); i++)
        cr_assert_eq(p2pb_parse_sizes(refused[i], sizes, COUNT_OF(sizes), &count, NULL), -1);
}

Test(units, durations)
{
    static const struct {
        const char *text;
        double seconds; /* 0 if it is refused */
    } cases[] = {{"30", 30},     {"500ms", 0.5}, {"30s", 30}, {"10m", 600}, {"1.5h", 5400},
                 {"2d", 172800}, {"0", 0},       {"-1s", 0},  {"nan", 0},   {"3 weeks", 0}};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        double seconds = 0;
        const int result = p2pb_parse_duration(cases[i].text, &seconds, NULL);
        cr_assert_eq(result, cases[i].seconds > 0 ? 0 : -1, "%s", cases[i].text);
        cr_assert_eq(seconds, cases[i].seconds, "%s", cases[i].text);
    }
}

Test(units, a_formatted_size_reads_back)
{
    char text[32];
    cr_assert_str_eq(p2pb_format_size(64 << 20, text, sizeof text), "64 MiB");
    cr_assert_str_eq(p2pb_format_size(1000, text, sizeof text), "1000 B");
    uint64_t state = 1;
    for (int i = 0; i < 1000; i++) {
        const uint64_t size = (uint64_t)(1 + random_below(&state, 999)) << random_below(&state, 40);
        uint64_t bytes = 0;
        cr_assert_eq(p2pb_parse_size(p2pb_format_size(size, text, sizeof text), &bytes, NULL), 0);
        cr_assert_eq(bytes, size);
    }
}

Test(numbers, a_formatted_number_reads_back_exactly)
{
    char text[P2PB_NUMBER_CAPACITY];
    cr_assert_str_eq(p2pb_format_number(0.1, text), "0.1");
    uint64_t state = 2;
    for (int i = 0; i < 2000; i++) {
        const double value = ldexp(random_normal(&state), random_below(&state, 2000) - 1000);
        double read = NAN;
        cr_assert_str_empty(p2pb_scan_number(p2pb_format_number(value, text), &read));
        cr_assert_eq(read, value);
    }
}
