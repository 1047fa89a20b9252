/* Which of its visible GPUs a process works on, and the calls that mix two of them in a way that CUDA forbids. */
#pragma once
#include "audit/intercept.h"

void note_context(int ordinal, const unsigned char uuid[UUID_BYTES]);
/* The program gave up one use of a context on that ordinal, or with a reset all of them. */
void note_release(int ordinal, bool is_reset);

/* The environment has changed, so another test may be running. */
void forget_work(void);

/* Takes a function of the driver, and returns the address that the program should get. */
void *watch_work(const Binding *);
