/* What the stubs in stubs.S and intercept.c know of each other. */
#pragma once

#define STUB_COUNT 8192
#define STUB_BYTES 16

/* A stub's frame. STACKED is how far the caller's other arguments are from those that were in registers. */
#if defined(__x86_64__)
#define FRAME 200
#define REGISTER_ARGUMENTS 6
#define STACKED (FRAME + 8) /* past the return address */
#else
#define FRAME 224
#define INTEGERS 16
#define REGISTER_ARGUMENTS 8
#define STACKED (FRAME - INTEGERS)
#endif

#ifndef __ASSEMBLER__
#include <stddef.h>

#include "common.h"

extern __attribute__((visibility("hidden"))) char stubs[];

/* By stub: NULL, or the function to which it jumps at once, with no handler run. */
extern __attribute__((visibility("hidden"))) void *shortcuts[STUB_COUNT];

/* Returns the function that the stub must jump to, or NULL if the stub must return registers[0]. */
void *run_handler(size_t stub, Word *registers, const void *caller);
#endif
