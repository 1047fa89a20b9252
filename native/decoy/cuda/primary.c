#include "primary.h"

#include "current.h"
#include "functions.h"
#include "lock.h"
#include "owners.h"
#include "processes.h"
#include "visible.h"

enum { CONTEXT_MIB = 520 }; /* what NVML says of a process on a decoy: an idle context on an H100 (measured) */

/* A token is the address of one of these. */
typedef struct {
    int users;
    bool is_used_by_runtime;
} Primary;

static Primary primaries[MOST_GPUS];
static int first_ordinal = NO_ORDINAL;
static void *true_primary;

/* Returns whether the user is new. */
static bool count_user(int ordinal, bool is_runtime) {
    HOLD_LOCK();
    Primary *primary = &primaries[ordinal];
    if (is_runtime && primary->is_used_by_runtime) return false;
    if (first_ordinal == NO_ORDINAL) first_ordinal = ordinal;
    primary->is_used_by_runtime |= is_runtime;
    primary->users++;
    return true;
}

void record_context(const Request *request, int ordinal) {
    const Gpu *gpu = gpu_at(ordinal);
    if (!gpu) return;
    list_process(position_of(gpu), COMPUTE_CONTEXT, CONTEXT_MIB);
    witness->record_context(request->call, ordinal, gpu->uuid_bytes);
}

void add_user(const Request *request, int ordinal) {
    count_user(ordinal, false);
    record_context(request, ordinal);
}

void add_runtime_as_user(const Request *request, int ordinal) {
    if (count_user(ordinal, true)) record_context(request, ordinal);
}

bool remove_user(int ordinal) {
    HOLD_LOCK();
    if (!primaries[ordinal].users) return false;
    primaries[ordinal].users--;
    return true;
}

void remove_all_users(int ordinal) {
    HOLD_LOCK();
    primaries[ordinal] = (Primary){0};
}

bool is_in_use(int ordinal) {
    HOLD_LOCK();
    return primaries[ordinal].users > 0;
}

bool is_another_in_use(int ordinal) {
    HOLD_LOCK();
    for (int other = 0; other < MOST_GPUS; other++)
        if (other != ordinal && primaries[other].users) return true;
    return false;
}

bool is_any_in_use(void) { return is_another_in_use(NO_ORDINAL); }

int likeliest_ordinal(void) {
    int current = current_ordinal();
    if (has_chosen_ordinal()) return current;
    HOLD_LOCK();
    if (primaries[current].users || first_ordinal == NO_ORDINAL) return current;
    return first_ordinal;
}

void note_true_primary(void *context) {
    HOLD_LOCK();
    true_primary = context;
}

void *shown_context(void *context, int ordinal) {
    HOLD_LOCK();
    if (!context || context != true_primary || ordinal == first_ordinal || first_ordinal == NO_ORDINAL) return context;
    return &primaries[ordinal];
}

static bool is_token(const void *context) { return points_into(context, primaries, sizeof primaries); }

void *true_context(void *shown) {
    HOLD_LOCK();
    return is_token(shown) ? true_primary : shown;
}

static int ordinal_of_primary(void *shown) {
    HOLD_LOCK();
    if (is_token(shown)) return (int)((Primary *)shown - primaries);
    return shown == true_primary ? first_ordinal : NO_ORDINAL;
}

int ordinal_of_context(void *shown) {
    int ordinal = ordinal_of_primary(shown);
    return ordinal == NO_ORDINAL ? owner_of((Word)shown, current_ordinal()) : ordinal;
}
