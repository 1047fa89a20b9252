/* Where cudaDeviceProp keeps the members that we use. CUDA 13 dropped some others, so abi/ cannot say. The offsets
 * were read from driver_types.h of CUDA 11.8, 12.9 and 13.0. In the first two, only the size differs. */
#pragma once
#include <stddef.h>

enum { CUDA_12 = 12000, CUDA_13 = 13000 };

enum {
    PROPERTIES_UUID_OFFSET = 256, /* after the name */
    PROPERTIES_MEMORY_OFFSET = 288,
    PROPERTIES_SHARED_MEMORY_OFFSET = 296,
    PROPERTIES_REGISTERS_OFFSET = 304,
    PROPERTIES_WARP_SIZE_OFFSET = 308,
    PROPERTIES_MOST_THREADS_OFFSET = 320,
    PROPERTIES_MAJOR_OFFSET = 360,
    PROPERTIES_MINOR_OFFSET = 364,
};

typedef struct {
    int bus;
    int device;
    int domain;
} PropertiesPci;

/* The offsets that moved. */
typedef struct {
    size_t multiprocessors;
    size_t pci;
    size_t unified_addressing;
    size_t memory_bus_width;
    size_t l2_cache;
    size_t multiprocessor_threads;
    size_t multiprocessor_shared_memory;
    size_t multiprocessor_registers;
    size_t managed_memory;
    size_t most_shared_memory;
    size_t size;
} PropertiesLayout;

static inline const PropertiesLayout *properties_layout(int version) {
    static const PropertiesLayout of_cuda_12 = {388, 584, 604, 612, 616, 624, 640, 648, 652, 696, 1032};
    static const PropertiesLayout of_cuda_13 = {384, 568, 588, 592, 596, 604, 624, 632, 636, 672, 1008};
    return version < CUDA_13 ? &of_cuda_12 : &of_cuda_13;
}
