#include "owners.h"

#include <search.h>
#include <stdlib.h>

#include "events/event.h"
#include "lock.h"
#include "topology.h"

typedef struct {
    Word start;
    Word end;
    int ordinal;
    bool has_several_owners;
} Range;

static void *ranges; /* a tree in which no two overlap */
static bool access_asked_for[MOST_GPUS][MOST_GPUS];

static int compare(const void *left, const void *right) {
    const Range *one = left;
    const Range *other = right;
    if (one->end <= other->start) return -1;
    return other->end <= one->start;
}

static Range *overlapping(const Range *range) {
    Range **found = tfind(range, &ranges, compare);
    return found ? *found : NULL;
}

static void remove_overlapping(const Range *range) {
    for (Range *stale = overlapping(range); stale; stale = overlapping(range)) {
        tdelete(stale, &ranges, compare);
        free(stale);
    }
}

static bool insert(Range *range) {
    HOLD_LOCK();
    remove_overlapping(range);
    return tsearch(range, &ranges, compare) != NULL;
}

void forget_owner(Word start, size_t bytes) {
    HOLD_LOCK();
    if (bytes) remove_overlapping(&(Range){.start = start, .end = start + bytes});
}

static void note(Range noted) {
    if (!noted.start || noted.end == noted.start) return;
    Range *range = malloc(sizeof *range);
    if (range) *range = noted;
    if (range && insert(range)) return;
    free(range);
    report_gap("the decoys had no memory to note which ordinal an allocation is on");
}

void note_owner(Word start, size_t bytes, int ordinal) { note((Range){start, start + bytes, ordinal, false}); }

static Range range_at(Word address, int ordinal_if_unknown) {
    HOLD_LOCK();
    const Range *range = overlapping(&(Range){.start = address, .end = address + 1});
    return range ? *range : (Range){.ordinal = ordinal_if_unknown};
}

int owner_of(Word address, int if_unknown) { return range_at(address, if_unknown).ordinal; }

void add_owner(const void *handle, int ordinal) {
    Word start = (Word)handle;
    Range earlier = range_at(start, ordinal);
    note((Range){start, start + 1, ordinal, earlier.has_several_owners || earlier.ordinal != ordinal});
}

bool has_several_owners(Word handle) { return range_at(handle, 0).has_several_owners; }

void note_access(int ordinal, int owner) {
    __atomic_store_n(&access_asked_for[ordinal][owner], true, __ATOMIC_RELAXED);
}

bool has_access(int ordinal, int owner) { return __atomic_load_n(&access_asked_for[ordinal][owner], __ATOMIC_RELAXED); }
