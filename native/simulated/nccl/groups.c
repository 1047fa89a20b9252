/* Groups. Every call of a group sends before any of them waits, so one thread can act for several ranks. */
#include <stdlib.h>

#include "stand_in.h"

static __thread int depth;
static __thread Receipt *first;
static __thread Receipt *last;

ncclResult_t finish_in_turn(Receipt receipt) {
    if (depth == 0) return receipt.finish(&receipt);
    Receipt *kept = malloc(sizeof *kept);
    REQUIRE(kept, ncclSystemError);
    *kept = receipt;
    if (first) last->next = kept;
    else first = kept;
    last = kept;
    return ncclSuccess;
}

EXPORT ncclResult_t ncclGroupStart(void) {
    depth++;
    return ncclSuccess;
}

EXPORT ncclResult_t ncclGroupEnd(void) {
    REQUIRE(depth > 0, failed(ncclInvalidUsage, "ncclGroupEnd: not in a group call"));
    depth--;
    ncclResult_t result = ncclSuccess;
    while (depth == 0 && first) {
        Receipt *receipt = first;
        first = receipt->next;
        if (result == ncclSuccess) result = receipt->finish(receipt);
        free(receipt);
    }
    return result;
}
