/* Which ordinal each allocation, stream and created context belongs to. The driver knows only the true device.
 *
 * Nothing is forgotten when it is freed. Whatever next has the same address takes its place. */
#pragma once
#include <stdbool.h>
#include <stddef.h>

#include "common.h"

void note_owner(Word start, size_t bytes, int ordinal);

static inline void note_handle(const void *handle, int ordinal) { note_owner((Word)handle, 1, ordinal); }

/* Takes a handle, or an address inside an allocation. */
int owner_of(Word address, int if_unknown);

/* For a handle that several ordinals may be given. owner_of then names the latest. */
void add_owner(const void *handle, int ordinal);
bool has_several_owners(Word handle);
