/* A stand-in for NCCL's communicators, between simulated GPUs of one machine. It is loaded ahead of NVIDIA's library,
 * which still gives its version and the words for its errors.
 *
 * As in the simulated driver, the work is done before a call returns, or at the end of its group. So streams are not
 * needed. Sending never waits, and receiving waits for the sender. */
#pragma once
#include <stddef.h>
#include <sys/types.h>

#include "abi/nccl.h"
#include "functions.h"
#include "topology.h"

/* What the ranks of one communicator share. It is the start of a memory file that each of them maps. */
typedef struct {
    struct {
        pid_t process; /* 0 until the rank has joined */
        bool has_left;
        unsigned char gpu[UUID_BYTES];
        char bus_id[sizeof "00000000:00:00.0"];
    } members[MOST_GPUS];
    size_t bytes_sent[MOST_GPUS][MOST_GPUS]; /* by sender, then receiver */
} Meeting;

typedef struct {
    Meeting *meeting;
    int file;
    int id_file; /* the descriptor that the unique id names, if this process made it */
    int rank;
    int ranks;
    int device;
    size_t bytes_received[MOST_GPUS];
} Communicator;

/* errors.c: keeps the words for ncclGetLastError, and returns the result. */
ncclResult_t failed(ncclResult_t, const char *format, ...) __attribute__((format(printf, 2, 3)));
ncclResult_t unsupported(const char *call);

/* driver.c */
ncclResult_t current_device(int *device);
ncclResult_t identify_device(int device, unsigned char uuid[UUID_BYTES], char *bus_id, int room);
ncclResult_t copy_memory(void *to, const void *from, size_t bytes, int device);

/* messages.c */
EXPORT ncclResult_t ncclGetUniqueId(ncclUniqueId *);
ncclResult_t open_meeting(Communicator *, const ncclUniqueId *);
ncclResult_t wait_for_members(Communicator *);
void leave_meeting(Communicator *);
ncclResult_t send_message(Communicator *, int to, const void *bytes, size_t size);
ncclResult_t receive_message(Communicator *, int from, void *bytes, size_t size);

/* groups.c: the second half of a call, which waits for other ranks. In a group it is put off until the end. */
typedef struct Receipt Receipt;
struct Receipt {
    ncclResult_t (*finish)(const Receipt *);
    Communicator *communicator;
    char *buffer;
    size_t count;
    ncclDataType_t type;
    int sender;
    ncclRedOp_t operation;
    Receipt *next;
};
ncclResult_t finish_in_turn(Receipt);

/* arithmetic.c */
size_t size_of(ncclDataType_t); /* 0 if there is no such type */
ncclResult_t check_reduction(ncclDataType_t, ncclRedOp_t);
void reduce(void *parts, int ranks, size_t count, ncclDataType_t, ncclRedOp_t); /* into the first part */
