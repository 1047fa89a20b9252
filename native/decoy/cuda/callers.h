/* Decides which libraries are shown the decoys. NVIDIA's runtime checks the driver's list against private tables, so
 * it must see the true device, and so must the rest of any library that it is linked into. */
#pragma once
#include "audit/intercept.h"

typedef enum {
    SEES_DECOYS,
    /* It works on whichever context is current, so the true device does no harm. */
    FOLLOWS_THE_CONTEXT,
    /* It chooses devices through a runtime of its own, out of our reach. */
    HAS_STATIC_RUNTIME,
} View;

View view_of(Library);

/* For a caller of the shared runtime, which need not be searched for another. */
View view_by_name(Library);

/* The static runtimes below this folder are reached through us after all. */
void note_wrapped_runtimes(const char *folder);

const char *short_name(Library);

/* The library that bound a call can be a go-between, since profilers and overlays put a dlsym of their own first. */
Library calling_library(const Call *);
