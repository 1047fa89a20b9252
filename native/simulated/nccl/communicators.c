/* Making, describing and ending communicators. Their records are never freed, as for CUDA's contexts. */
#include <stdlib.h>
#include <unistd.h>

#include "stand_in.h"

static ncclResult_t refuse_shared_gpus(const Receipt *receipt) {
    Communicator *communicator = receipt->communicator;
    TRY(wait_for_members(communicator));
    const Meeting *meeting = communicator->meeting;
    for (int rank = 0; rank < communicator->ranks; rank++)
        for (int other = rank + 1; other < communicator->ranks; other++)
            if (memcmp(meeting->members[rank].gpu, meeting->members[other].gpu, UUID_BYTES) == 0)
                return failed(ncclInvalidUsage, "Duplicate GPU detected : rank %d and rank %d both on CUDA device %s",
                              rank, other, meeting->members[rank].bus_id);
    return ncclSuccess;
}

static ncclResult_t enter(Communicator **out, int ranks, const ncclUniqueId *id, int rank, int device) {
    REQUIRE(out && rank >= 0 && rank < ranks,
            failed(ncclInvalidArgument, "Invalid rank requested : %d/%d", rank, ranks));
    REQUIRE(ranks <= MOST_GPUS, unsupported("an NCCL communicator with more ranks than a host has GPUs"));
    Communicator joining = {.rank = rank, .ranks = ranks, .device = device};
    TRY(open_meeting(&joining, id));
    __auto_type member = &joining.meeting->members[rank];
    TRY(identify_device(device, member->gpu, member->bus_id, sizeof member->bus_id));
    __atomic_store_n(&member->process, getpid(), __ATOMIC_RELEASE);
    *out = malloc(sizeof joining);
    REQUIRE(*out, ncclSystemError);
    **out = joining;
    return ncclSuccess;
}

static ncclResult_t join(Communicator **out, int ranks, const ncclUniqueId *id, int rank, int device) {
    TRY(enter(out, ranks, id, rank, device));
    return finish_in_turn((Receipt){.finish = refuse_shared_gpus, .communicator = *out});
}

EXPORT ncclResult_t ncclCommInitRank(Communicator **out, int ranks, ncclUniqueId id, int rank) {
    int device;
    TRY(current_device(&device));
    return join(out, ranks, &id, rank, device);
}

/* A configuration tunes NCCL's kernels and networks, or lets calls return early, which they need not. */
EXPORT ncclResult_t ncclCommInitRankConfig(Communicator **out, int ranks, ncclUniqueId id, int rank,
                                           UNUSED void *configuration) {
    return ncclCommInitRank(out, ranks, id, rank);
}

EXPORT ncclResult_t ncclCommInitRankScalable(Communicator **out, int ranks, int rank, int id_count, ncclUniqueId *ids,
                                             UNUSED void *configuration) {
    REQUIRE(id_count > 0 && ids, ncclInvalidArgument);
    return ncclCommInitRank(out, ranks, ids[0], rank);
}

EXPORT ncclResult_t ncclCommInitAll(Communicator **out, int ranks, const int *devices) {
    REQUIRE(ranks > 0, ncclInvalidArgument);
    ncclUniqueId id;
    TRY(ncclGetUniqueId(&id));
    for (int rank = 0; rank < ranks; rank++) TRY(enter(&out[rank], ranks, &id, rank, devices ? devices[rank] : rank));
    return refuse_shared_gpus(&(Receipt){.communicator = out[0]});
}

typedef struct {
    int colour;
    int key;
} Choice;

static ncclResult_t share_choices(Communicator *parent, Choice own, Choice *choices) {
    for (int rank = 0; rank < parent->ranks; rank++) TRY(send_message(parent, rank, &own, sizeof own));
    for (int rank = 0; rank < parent->ranks; rank++) TRY(receive_message(parent, rank, &choices[rank], sizeof own));
    return ncclSuccess;
}

/* Lists the parent's ranks of one colour by their keys, and then by rank (documented). Returns how many there are. */
static int ranks_of_colour(const Communicator *parent, const Choice *choices, int colour, int *ranks) {
    int count = 0;
    for (int rank = 0; rank < parent->ranks; rank++) {
        if (choices[rank].colour != colour) continue;
        int place = count++;
        for (; place > 0 && choices[ranks[place - 1]].key > choices[rank].key; place--) ranks[place] = ranks[place - 1];
        ranks[place] = rank;
    }
    return count;
}

EXPORT ncclResult_t ncclCommSplit(Communicator *parent, int colour, int key, Communicator **out,
                                  UNUSED void *configuration) {
    REQUIRE(parent && out, ncclInvalidArgument);
    *out = NULL;
    Choice choices[MOST_GPUS];
    TRY(share_choices(parent, (Choice){colour, key}, choices));
    if (colour == NCCL_SPLIT_NOCOLOR) return ncclSuccess;
    int in_parent[MOST_GPUS];
    int ranks = ranks_of_colour(parent, choices, colour, in_parent);
    int rank = 0;
    while (in_parent[rank] != parent->rank) rank++;
    ncclUniqueId id;
    if (rank == 0) {
        TRY(ncclGetUniqueId(&id));
        for (int other = 1; other < ranks; other++) TRY(send_message(parent, in_parent[other], &id, sizeof id));
    } else {
        TRY(receive_message(parent, in_parent[0], &id, sizeof id));
    }
    return join(out, ranks, &id, rank, parent->device);
}

EXPORT ncclResult_t ncclCommDestroy(Communicator *communicator) {
    if (communicator) leave_meeting(communicator);
    return ncclSuccess;
}
ALIAS(ncclCommAbort, ncclCommDestroy);

/* Nothing is ever pending, so there is nothing to flush, and every error was returned by its own call. */
EXPORT ncclResult_t ncclCommFinalize(UNUSED Communicator *communicator) { return ncclSuccess; }

EXPORT ncclResult_t ncclCommGetAsyncError(Communicator *communicator, ncclResult_t *error) {
    REQUIRE(communicator && error, ncclInvalidArgument);
    *error = ncclSuccess;
    return ncclSuccess;
}

/* Registering a buffer only saves NCCL a copy. */
EXPORT ncclResult_t ncclCommRegister(Communicator *communicator, void *buffer, UNUSED size_t size, void **handle) {
    REQUIRE(communicator && handle, ncclInvalidArgument);
    *handle = buffer;
    return ncclSuccess;
}

EXPORT ncclResult_t ncclCommDeregister(Communicator *communicator, UNUSED void *handle) {
    return communicator ? ncclSuccess : ncclInvalidArgument;
}

#define GETTER(name, member)                                           \
    EXPORT ncclResult_t name(Communicator *communicator, int *value) { \
        REQUIRE(communicator && value, ncclInvalidArgument);           \
        *value = communicator->member;                                 \
        return ncclSuccess;                                            \
    }
GETTER(ncclCommCount, ranks)
GETTER(ncclCommCuDevice, device)
GETTER(ncclCommUserRank, rank)
