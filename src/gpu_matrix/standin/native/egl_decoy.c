/* On a decoy host every entry renders on the one real GPU, and only its slot has a CUDA ordinal. */
#include <dlfcn.h>
#include <stdlib.h>
#include <string.h>

#include "egl_vendor.h"

const char *inner_library(void) { return getenv("GPU_MATRIX_DECOY_EGL"); }

/* NVIDIA's Vulkan driver loads EGL for its own use, and crashes on our list (measured). */
bool stands_aside(void) { return dlopen("libGLX_nvidia.so.0", RTLD_LAZY | RTLD_NOLOAD) != NULL; }

static EGLDevice real_device(const GlvndImports *vendor) {
    EglQueryDevices list = vendor->get_proc_address("eglQueryDevicesEXT");
    EglQueryBinary binary = vendor->get_proc_address("eglQueryDeviceBinaryEXT");
    const Topology *machine = topology();
    EGLDevice devices[MOST_ENTRIES];
    unsigned char uuid[UUID_BYTES];
    EGLint count = 0, size;
    if (!list || !binary || !list(MOST_ENTRIES, devices, &count)) return NULL;
    for (int n = 0; n < count; n++)
        if (binary(devices[n], EGL_DEVICE_UUID, UUID_BYTES, uuid, &size) &&
            memcmp(uuid, machine->gpus[machine->real_slot].uuid_bytes, UUID_BYTES) == 0)
            return devices[n];
    return NULL;
}

EGLDisplay open_inner_display(const GlvndImports *vendor, const EGLAttrib *attributes) {
    EGLDevice device = real_device(vendor);
    return device ? vendor->get_platform_display(EGL_PLATFORM_DEVICE, device, attributes) : NULL;
}

EGLDevice inner_device(const GlvndImports *vendor, int gpu) {
    return gpu == topology()->real_slot ? real_device(vendor) : NULL;
}

int cuda_ordinal(const GlvndImports *vendor, int gpu) {
    EglQueryAttrib query = vendor->get_proc_address("eglQueryDeviceAttribEXT");
    EGLDevice device = real_device(vendor);
    EGLAttrib ordinal;
    bool visible = device && query && query(device, EGL_CUDA_DEVICE_NV, &ordinal);
    return visible && gpu == topology()->real_slot ? (int)ordinal : NO_GPU;
}
