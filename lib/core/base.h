/* Small tools that every layer uses. */
#ifndef P2PB_CORE_BASE_H
#define P2PB_CORE_BASE_H

#include <p2pbench/error.h>
#include <stddef.h>

#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))

/* Format into a char array, or onto its end, cutting at a character boundary what does not fit. */
#define TEXT_SET(array, ...) p2pb_text_set((array), sizeof(array), __VA_ARGS__)
#define TEXT_APPEND(array, ...) p2pb_text_append((array), sizeof(array), __VA_ARGS__)

void p2pb_text_set(char *text, size_t capacity, const char *format, ...)
    __attribute__((format(printf, 3, 4)));
void p2pb_text_append(char *text, size_t capacity, const char *format, ...)
    __attribute__((format(printf, 3, 4)));

/* Zeroed memory for `count` items, even if that is none; NULL with an error if it is refused. */
void *p2pb_allocate(size_t count, size_t item_size, p2pb_error *error);

/* Makes room for one more item after `count` and zeroes it. Returns the array, which may have
 * moved, or NULL with the old one intact. The capacity is implied by the count, so the array must
 * have been grown by this function alone, from NULL. */
void *p2pb_grow(void *items, size_t count, size_t item_size, p2pb_error *error);

#endif
