/* What libFuzzer calls, and a way to hand its bytes to a reader that wants a path. */
#ifndef P2PB_TESTS_FUZZ_TARGET_H
#define P2PB_TESTS_FUZZ_TARGET_H

#include <p2pbench/error.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static inline void require(bool holds, const char *what)
{
    if (holds)
        return;
    fprintf(stderr, "broken: %s\n", what);
    abort();
}

static inline void require_explained(const p2pb_error *error)
{
    require(error->status == P2PB_BAD_INPUT && *error->message, "a refusal names its cause");
}

static inline const char *as_file(const uint8_t *data, size_t size)
{
    static int descriptor;
    static char path[32];
    if (!*path) {
        descriptor = memfd_create("input", 0);
        snprintf(path, sizeof path, "/proc/self/fd/%d", descriptor);
    }
    require(ftruncate(descriptor, 0) == 0 && pwrite(descriptor, data, size, 0) == (ssize_t)size,
            "the input is stored");
    return path;
}

#endif
