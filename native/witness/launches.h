/* What the driver tells of a kernel, and whose memory a launch gives it.
 *
 * A pointer inside a structure counts only if the launch has no reachable pointer, since structures often hold
 * stale ones. */
#pragma once
#include "audit/symbols.h"

typedef struct {
    Library driver;
    Word kernel; /* a CUfunction or a CUkernel */
    Word stream;
    void *const *parameters;
    void *const *extra; /* the other way to give them */
} Launch;

/* Returns whether the kernel is a CUkernel, which belongs to no context. */
bool has_no_context(const Launch *);

/* May return NULL. */
const char *kernel_name(const Launch *);

/* Returns the ordinal of memory that the launch is given and `device` cannot reach, or NO_ORDINAL. */
int foreign_memory(const Launch *, int device);
