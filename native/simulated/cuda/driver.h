/* The simulated CUDA driver. It runs no kernels, and does all other work before a call returns,
 * which is one of the orders that streams allow. One lock guards all of its state. */
#pragma once
#include "../card.h"
#include "abi/cuda.h"
#include "functions.h"
#include "topology.h"

typedef struct {
    CUdevice device;
    int users; /* The context is usable while it has any. */
    unsigned flags;
    unsigned long long id;
    size_t limits[CU_LIMIT_PERSISTING_L2_CACHE_SIZE + 1];
    bool has_peer_access[MOST_GPUS];
} Context;

typedef enum {
    DEVICE_MEMORY,
    EXTERNAL_MEMORY,
    IMPORTED_MEMORY,
    MANAGED_MEMORY,
    PINNED_MEMORY,
    REGISTERED_MEMORY
} MemoryKind;

typedef struct Allocation {
    struct Allocation *next;
    CUdeviceptr address;
    char *bytes; /* Where we reach it. Device addresses fault on the host, as real ones do. */
    size_t size;
    MemoryKind kind;
    Context *context;
    unsigned long long id;
    unsigned long long file_offset;
    bool sync_memops;
} Allocation;

/* What a CUarray points to. */
typedef struct {
    CUDA_ARRAY_DESCRIPTOR shape;
    size_t row_bytes;
    size_t row_padding; /* the bytes between one row and the next */
    char *bytes;
} Array;

/* Holds the driver's lock until the function returns. */
#define HOLD_LOCK() __attribute__((cleanup(unlock_driver))) UNUSED int held = lock_driver()

/* Begins a call that needs cuInit to have succeeded. */
#define ENTER()           \
    TRY(check_started()); \
    HOLD_LOCK()

/* Begins a call that needs a current context too. */
#define ENTER_WITH_CONTEXT() \
    ENTER();                 \
    TRY(check_context())

/* start.c */
CUresult check_started(void);
int lock_driver(void);
void unlock_driver(int *held);
int device_count(void);
const Gpu *gpu_at(CUdevice);      /* NULL if there is no such device */
CUdevice device_of(int position); /* NO_GPU for a hidden GPU */
unsigned long long next_id(void);

/* missing.c */
CUresult unsupported(const char *call);
void *function_named(const char *name);

/* contexts.c */
Context *current_context(void);
CUresult check_context(void);

/* interop.c */
Interop interop_with(int position); /* of the GPU that holds a graphics object */

/* streams.c */
typedef struct Stream Stream;
CUresult check_stream(const Stream *);
Context *context_of_stream(const Stream *);

/* usage.c */
void count_contexts(CUdevice, int change);
void count_bytes(CUdevice, long long change);
size_t bytes_free(CUdevice);

/* allocations.c */
Allocation *allocation_at(CUdeviceptr);
CUresult allocate(Context *, size_t size, MemoryKind, Allocation **);
CUresult keep_allocation(Allocation described, Allocation **); /* in the current context, unless it names one */
CUresult map_device_memory(int file, Allocation described, Allocation **);
void release(Allocation *);
void release_all_of(const Context *);
size_t round_up(size_t size, size_t unit);
int memory_file(void);
