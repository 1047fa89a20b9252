/* Finds a CUDA device in NVML's list, which has an order of its own and ignores CUDA_VISIBLE_DEVICES. */
#include "cuda.h"

#ifndef GPU_INDEX_NVML_H
#define GPU_INDEX_NVML_H

/* Returns the index in NVML's list of the GPU that CUDA calls `ordinal`, matched by UUID.
 * With no NVIDIA driver or GPU it is `ordinal`. It is -1 if CUDA or NVML does not list that GPU. */
static inline int nvml_index(int ordinal) {
    const char *nvml = "libnvidia-ml.so.1";
    int (*start)(void);
    int (*stop)(void);
    int (*get_device)(const char *, void **);
    int (*get_index)(void *, int *);
    unsigned char id[GPU_INDEX_UUID_BYTES];
    char name[sizeof "GPU-01234567-0123-0123-0123-0123456789ab"];
    void *device;
    int index = -1;
    GpuIndexAnswer answer = gpu_index_cuda_uuid(ordinal, id);
    if (answer != GPU_INDEX_FOUND) return answer == GPU_INDEX_NO_GPU ? ordinal : -1;
    if (!gpu_index_load(&start, nvml, "nvmlInit_v2") || !gpu_index_load(&stop, nvml, "nvmlShutdown") ||
        !gpu_index_load(&get_device, nvml, "nvmlDeviceGetHandleByUUID") ||
        !gpu_index_load(&get_index, nvml, "nvmlDeviceGetIndex") || start() != 0)
        return -1;
    snprintf(name, sizeof name, "GPU-%02x%02x%02x%02x-%02x%02x-%02x%02x-%02x%02x-%02x%02x%02x%02x%02x%02x", id[0],
             id[1], id[2], id[3], id[4], id[5], id[6], id[7], id[8], id[9], id[10], id[11], id[12], id[13], id[14],
             id[15]);
    if (get_device(name, &device) != 0 || get_index(device, &index) != 0) index = -1;
    stop(); /* NVML counts its starts, so the program's own stays */
    return index;
}

#endif
