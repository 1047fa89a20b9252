/* A stand-in for the shared CUDA runtime, libcudart. NVIDIA's needs private interfaces that the simulated driver
 * declines, so the common calls are written here on the public driver API. They also serve cuda.bindings.runtime.
 *
 * It is built once for each RUNTIME_VERSION. The two APIs number every error used here alike, and share their handles.
 */
#pragma once
#include "abi/cuda.h"
#include "functions.h"

/* Calls the driver's function of that name with integers and pointers, having started the driver. */
#define DRIVER(...) PADDED_DRIVER_CALL(__VA_ARGS__, 0, 0, 0, 0, 0, 0, 0)
#define PADDED_DRIVER_CALL(name, a, b, c, d, e, f, ...)                                                   \
    ({                                                                                                    \
        static void *looked_up;                                                                           \
        call_driver(#name, &looked_up, (Word)(a), (Word)(b), (Word)(c), (Word)(d), (Word)(e), (Word)(f)); \
    })

/* driver.c. Each caller keeps what was looked up, since PyTorch makes several calls for every operator. */
CUresult call_driver(const char *name, void **kept, Word, Word, Word, Word, Word, Word);
void *driver_function(const char *name);

/* errors.c: keeps a failure for cudaGetLastError, and returns it. */
CUresult noted(CUresult);

/* devices.c: gives a thread that has no context that of device 0. */
CUresult need_context(void);
