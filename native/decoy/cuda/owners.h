/* Which ordinal each allocation, stream, event and created context belongs to. The driver knows only the true device.
 *
 * What NVIDIA's own libraries make has no owner, since they share it among the ordinals. */
#pragma once
#include <stdbool.h>
#include <stddef.h>

#include "common.h"

void note_owner(Word start, size_t bytes, int ordinal);

static inline void note_handle(const void *handle, int ordinal) { note_owner((Word)handle, 1, ordinal); }

void forget_owner(Word start, size_t bytes);

/* Takes a handle, or an address inside an allocation. */
int owner_of(Word address, int if_unknown);

/* For a handle that several ordinals may be given. owner_of then names the latest. */
void add_owner(const void *handle, int ordinal);
bool has_several_owners(Word handle);

/* The program has asked that one ordinal may use another's memory. */
void note_access(int ordinal, int owner);
bool has_access(int ordinal, int owner);
