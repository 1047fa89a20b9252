/* Text functions for code that has no libc. */
#pragma once
#include <linux/limits.h>
#include <stdbool.h>
#include <stddef.h>

static inline size_t length_of(const char *text) {
    size_t length = 0;
    while (text[length]) length++;
    return length;
}

/* Returns what follows the prefix, or NULL if the text does not start with it. */
static inline const char *after_prefix(const char *text, const char *prefix) {
    for (; *prefix; prefix++, text++)
        if (*text != *prefix) return NULL;
    return text;
}

static inline bool starts_with(const char *text, const char *prefix) { return after_prefix(text, prefix) != NULL; }

/* The list ends with NULL. */
static inline bool starts_with_any(const char *text, const char *const *prefixes) {
    for (; *prefixes; prefixes++)
        if (starts_with(text, *prefixes)) return true;
    return false;
}

static inline bool equal(const char *one, const char *other) {
    const char *rest = after_prefix(one, other);
    return rest && !*rest;
}

/* The list ends with NULL. */
static inline bool equals_any(const char *text, const char *const *others) {
    for (; *others; others++)
        if (equal(text, *others)) return true;
    return false;
}

/* Returns what follows the first place where the part occurs, or NULL. */
static inline const char *after_part(const char *text, const char *part) {
    for (; *text; text++)
        if (*text == *part && starts_with(text, part)) return after_prefix(text, part);
    return NULL;
}

static inline bool contains(const char *text, const char *part) { return after_part(text, part) != NULL; }

static inline const char *file_name(const char *path) {
    const char *name = path;
    for (const char *at = path; *at; at++)
        if (*at == '/') name = at + 1;
    return name;
}

/* Copies a path, which the kernel would refuse if it did not fit. NULL leaves the buffer as it is. */
static inline void copy_path(char buffer[PATH_MAX], const char *path) {
    if (!path) return;
    size_t length = 0;
    for (; path[length] && length + 1 < PATH_MAX; length++) buffer[length] = path[length];
    buffer[length] = 0;
}

/* Reads the decimal digits that the text starts with. */
static inline size_t parse_number(const char *text) {
    size_t number = 0;
    for (; *text >= '0' && *text <= '9'; text++) number = number * 10 + (size_t)(*text - '0');
    return number;
}

enum { NUMBER_TEXT = sizeof "18446744073709551615" };

/* Writes the number at the end of the buffer, and returns where it starts. */
static inline const char *format_number(size_t number, char buffer[NUMBER_TEXT]) {
    char *at = buffer + NUMBER_TEXT - 1;
    *at = 0;
    do {
        *--at = (char)('0' + number % 10);
        number /= 10;
    } while (number);
    return at;
}
