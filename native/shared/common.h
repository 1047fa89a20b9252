/* Shared by every native part. */
#pragma once
#include <stdint.h>

#define EXPORT __attribute__((visibility("default")))
#define UNUSED __attribute__((unused))
#define COUNT(array) (sizeof(array) / sizeof *(array))
#define EVENTS_VARIABLE "GPU_MATRIX_EVENTS"
#define TEST_VARIABLE "GPU_MATRIX_TEST"
#define SCOPE_VARIABLE "GPU_MATRIX_SCOPE"
#define MASK_VARIABLE "CUDA_VISIBLE_DEVICES"

/* Each byte is written as its high and its low digit. */
#define UUID_PATTERN "GPU-hlhlhlhl-hlhl-hlhl-hlhl-hlhlhlhlhlhl"
enum { PCI_VENDOR_NVIDIA = 0x10DE }; /* which is its vendorID in Vulkan too */

enum { UUID_BYTES = 16, UUID_TEXT = sizeof UUID_PATTERN };

/* EGL and NVML take integers and pointers only, at most ten. On x86-64 and aarch64 such a call can
 * be passed on without its prototype: the callee ignores the words that it did not ask for. */
typedef uintptr_t Word;
#define WORDS Word a, Word b, Word c, Word d, Word e, Word f, Word g, Word h, Word i, Word j
#define AFTER_SECOND c, d, e, f, g, h, i, j
typedef Word (*AnyCall)(WORDS);

typedef void *(*LookUp)(const char *name); /* as eglGetProcAddress */

static inline void format_uuid(const unsigned char bytes[UUID_BYTES], char text[UUID_TEXT]) {
    static const char digits[] = "0123456789abcdef";
    const unsigned char *byte = bytes;
    for (const char *pattern = UUID_PATTERN; *pattern; pattern++) {
        if (*pattern == 'h') *text++ = digits[*byte >> 4];
        else if (*pattern == 'l') *text++ = digits[*byte++ & 0xf];
        else *text++ = *pattern;
    }
    *text = 0;
}
