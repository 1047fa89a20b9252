/* Tells of a program that the witness cannot enter. It needs no libc, and is safe after vfork. */
#pragma once
#include <linux/limits.h>
#include <stdbool.h>

#include "events/event.h"

typedef struct {
    const char *name;     /* as exec is given it */
    bool is_searched_for; /* on PATH, if the name has no slash */
    char *const *command;
} Program;

typedef struct {
    const char *why; /* as in the `unwatched` event */
    char path[PATH_MAX];
} Unwatched;

/* Returns whether the kernel would start the program, and the witness would not see what it does. */
bool is_unwatched(Program, Unwatched *found);

/* Finishes an `unwatched` event. `child` is 0 if the program takes this process's place. */
void finish_unwatched(Event *, const Unwatched *, long child);
