/* Gives the simulated driver kernels that do nothing. A kernel's handle is a list of its parameters' sizes, which
 * begins with whether it is a CUkernel and ends with 0. */
#include <stddef.h>

#define EXPORT __attribute__((visibility("default")))

static int get_parameter(const size_t *kernel, size_t has_no_context, size_t position, size_t *offset, size_t *size) {
    if (kernel[0] != has_no_context) return 400;
    *offset = 0;
    for (size_t n = 0; n < position; n++) {
        if (!kernel[1 + n]) return 1;
        *offset += kernel[1 + n];
    }
    *size = kernel[1 + position];
    return *size ? 0 : 1;
}

EXPORT int cuFuncGetParamInfo(const size_t *kernel, size_t position, size_t *offset, size_t *size) {
    return get_parameter(kernel, 0, position, offset, size);
}

EXPORT int cuKernelGetParamInfo(const size_t *kernel, size_t position, size_t *offset, size_t *size) {
    return get_parameter(kernel, 1, position, offset, size);
}

EXPORT int cuFuncGetName(const char **name) { return *name = "function", 0; }
EXPORT int cuKernelGetName(const char **name) { return *name = "kernel", 0; }

EXPORT int cuLaunchKernel(void) { return 0; }
EXPORT int cuLaunchKernelEx(void) { return 0; }
EXPORT int cuLaunchCooperativeKernel(void) { return 0; }
