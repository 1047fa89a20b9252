/* The calls that move data. Each sends to the ranks that need its buffer, and then takes what it needs itself. */
#include <stdlib.h>

#include "stand_in.h"

/* The arguments that every call has. */
typedef struct {
    Communicator *communicator;
    size_t count;
    ncclDataType_t type;
} Data;

static size_t bytes_of(Data data) { return data.count * size_of(data.type); }

static Data data_of(const Receipt *receipt) { return (Data){receipt->communicator, receipt->count, receipt->type}; }

static ncclResult_t check(Data data, int peer) {
    REQUIRE(data.communicator && size_of(data.type), ncclInvalidArgument);
    REQUIRE(peer >= 0 && peer < data.communicator->ranks, failed(ncclInvalidArgument, "There is no rank %d", peer));
    return ncclSuccess;
}

static void free_bytes(char **bytes) { free(*bytes); }

/* Declares host memory that lasts until the function returns. */
#define STAGING(name, size)                                             \
    __attribute__((cleanup(free_bytes))) char *name = malloc(size + 1); \
    REQUIRE(name, failed(ncclSystemError, "Out of host memory"))

static ncclResult_t send_to(Data data, int rank, const char *buffer) {
    TRY(check(data, rank));
    STAGING(staged, bytes_of(data));
    TRY(copy_memory(staged, buffer, bytes_of(data), data.communicator->device));
    return send_message(data.communicator, rank, staged, bytes_of(data));
}

static ncclResult_t send_to_all(Data data, const char *buffer) {
    TRY(check(data, 0));
    for (int rank = 0; rank < data.communicator->ranks; rank++) TRY(send_to(data, rank, buffer));
    return ncclSuccess;
}

static ncclResult_t send_a_part_to_each(Data data, const char *buffer) {
    TRY(check(data, 0));
    for (int rank = 0; rank < data.communicator->ranks; rank++)
        TRY(send_to(data, rank, buffer + (size_t)rank * bytes_of(data)));
    return ncclSuccess;
}

static ncclResult_t receive_into(Data data, int rank, char *buffer) {
    STAGING(staged, bytes_of(data));
    TRY(receive_message(data.communicator, rank, staged, bytes_of(data)));
    return copy_memory(buffer, staged, bytes_of(data), data.communicator->device);
}

static ncclResult_t take_one(const Receipt *receipt) {
    return receive_into(data_of(receipt), receipt->sender, receipt->buffer);
}

static ncclResult_t take_side_by_side(const Receipt *receipt) {
    Data data = data_of(receipt);
    for (int rank = 0; rank < data.communicator->ranks; rank++)
        TRY(receive_into(data, rank, receipt->buffer + (size_t)rank * bytes_of(data)));
    return ncclSuccess;
}

/* Every rank reduces in the same order, so all get the same bits. */
static ncclResult_t take_reduced(const Receipt *receipt) {
    Communicator *communicator = receipt->communicator;
    size_t bytes = bytes_of(data_of(receipt));
    STAGING(parts, bytes * (size_t)communicator->ranks);
    for (int rank = 0; rank < communicator->ranks; rank++)
        TRY(receive_message(communicator, rank, parts + (size_t)rank * bytes, bytes));
    reduce(parts, communicator->ranks, receipt->count, receipt->type, receipt->operation);
    return copy_memory(receipt->buffer, parts, bytes, communicator->device);
}

static ncclResult_t expect_one(Data data, int sender, char *buffer) {
    return finish_in_turn((Receipt){take_one, data.communicator, buffer, data.count, data.type, .sender = sender});
}

static ncclResult_t expect_side_by_side(Data data, char *buffer) {
    return finish_in_turn((Receipt){take_side_by_side, data.communicator, buffer, data.count, .type = data.type});
}

static ncclResult_t expect_reduced(Data data, ncclRedOp_t operation, char *buffer) {
    return finish_in_turn(
        (Receipt){take_reduced, data.communicator, buffer, data.count, data.type, .operation = operation});
}

EXPORT ncclResult_t ncclSend(const char *from, size_t count, ncclDataType_t type, int peer, Communicator *communicator,
                             UNUSED void *stream) {
    return send_to((Data){communicator, count, type}, peer, from);
}

EXPORT ncclResult_t ncclRecv(char *to, size_t count, ncclDataType_t type, int peer, Communicator *communicator,
                             UNUSED void *stream) {
    Data data = {communicator, count, type};
    TRY(check(data, peer));
    return expect_one(data, peer, to);
}

EXPORT ncclResult_t ncclBroadcast(const char *from, char *to, size_t count, ncclDataType_t type, int root,
                                  Communicator *communicator, UNUSED void *stream) {
    Data data = {communicator, count, type};
    TRY(check(data, root));
    if (communicator->rank == root) TRY(send_to_all(data, from));
    return expect_one(data, root, to);
}

EXPORT ncclResult_t ncclBcast(char *buffer, size_t count, ncclDataType_t type, int root, Communicator *communicator,
                              void *stream) {
    return ncclBroadcast(buffer, buffer, count, type, root, communicator, stream);
}

EXPORT ncclResult_t ncclScatter(const char *from, char *to, size_t count, ncclDataType_t type, int root,
                                Communicator *communicator, UNUSED void *stream) {
    Data data = {communicator, count, type};
    TRY(check(data, root));
    if (communicator->rank == root) TRY(send_a_part_to_each(data, from));
    return expect_one(data, root, to);
}

EXPORT ncclResult_t ncclGather(const char *from, char *to, size_t count, ncclDataType_t type, int root,
                               Communicator *communicator, UNUSED void *stream) {
    Data data = {communicator, count, type};
    TRY(send_to(data, root, from));
    return communicator->rank == root ? expect_side_by_side(data, to) : ncclSuccess;
}

EXPORT ncclResult_t ncclAllGather(const char *from, char *to, size_t count, ncclDataType_t type,
                                  Communicator *communicator, UNUSED void *stream) {
    Data data = {communicator, count, type};
    TRY(send_to_all(data, from));
    return expect_side_by_side(data, to);
}

EXPORT ncclResult_t ncclAlltoAll(const char *from, char *to, size_t count, ncclDataType_t type,
                                 Communicator *communicator, UNUSED void *stream) {
    Data data = {communicator, count, type};
    TRY(send_a_part_to_each(data, from));
    return expect_side_by_side(data, to);
}

EXPORT ncclResult_t ncclReduce(const char *from, char *to, size_t count, ncclDataType_t type, ncclRedOp_t operation,
                               int root, Communicator *communicator, UNUSED void *stream) {
    Data data = {communicator, count, type};
    TRY(check_reduction(type, operation));
    TRY(send_to(data, root, from));
    return communicator->rank == root ? expect_reduced(data, operation, to) : ncclSuccess;
}

EXPORT ncclResult_t ncclAllReduce(const char *from, char *to, size_t count, ncclDataType_t type, ncclRedOp_t operation,
                                  Communicator *communicator, UNUSED void *stream) {
    Data data = {communicator, count, type};
    TRY(check_reduction(type, operation));
    TRY(send_to_all(data, from));
    return expect_reduced(data, operation, to);
}

EXPORT ncclResult_t ncclReduceScatter(const char *from, char *to, size_t count, ncclDataType_t type,
                                      ncclRedOp_t operation, Communicator *communicator, UNUSED void *stream) {
    Data data = {communicator, count, type};
    TRY(check_reduction(type, operation));
    TRY(send_a_part_to_each(data, from));
    return expect_reduced(data, operation, to);
}
