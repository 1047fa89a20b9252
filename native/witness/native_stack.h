/* Finds the native code behind an event. journal/native_frames.py turns its addresses into lines after the run. */
#pragma once
#include "audit/intercept.h"
#include "events/event.h"

typedef void (*AddCallers)(Event *, const Call *);

/* Adds the call's own caller, which is safe anywhere. */
void add_caller(Event *, const Call *);

/* Adds the callers above that too. libc may load its unwinder for this, so it is for calls that enter a driver. */
void add_callers(Event *, const Call *);
