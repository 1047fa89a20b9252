/* A libglvnd vendor that stands over NVIDIA's. It changes the device list and the default display.
 *
 * Handles are the inner vendor's own, and libglvnd gets the inner vendor's functions for every
 * other call. So nothing here runs once a program has its display. */
#include <dlfcn.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>

#include "../inner_vendor.h"
#include "egl/platforms.h"
#include "mask_number.h"
#include "visible.h"

#define INNER_VENDOR_VARIABLE "GPU_MATRIX_CONFINE_EGL"

typedef struct {
    EGLint count;
    EGLDeviceEXT *devices;
} DeviceList;

static __EGLapiImports inner;
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static bool is_known;
static DeviceList confined;

static void forget_in_child(void) {
    pthread_mutex_init(&lock, NULL);
    is_known = false;
}

static DeviceList inner_devices(void) {
    EglQueryDevices query = inner.getProcAddress("eglQueryDevicesEXT");
    DeviceList all = {0};
    if (query && query(0, NULL, &all.count) && all.count > 0)
        all.devices = calloc((size_t)all.count, sizeof(EGLDeviceEXT));
    if (!all.devices || !query(all.count, all.devices, &all.count)) all.count = 0;
    return all;
}

static bool has_extension(EGLDeviceEXT device, const char *name) {
    EglQueryString query = inner.getProcAddress("eglQueryDeviceStringEXT");
    const char *extensions = query ? query(device, EGL_EXTENSIONS) : NULL;
    return extensions && strstr(extensions, name);
}

/* Asking for EGL_CUDA_DEVICE_NV would start CUDA (measured), so a GPU is known by its UUID. */
static bool is_gpu(EGLDeviceEXT device, const Uuid *wanted) {
    EglQueryBinary query = inner.getProcAddress("eglQueryDeviceBinaryEXT");
    if (!query || !has_extension(device, "EGL_EXT_device_persistent_id")) return false;
    Uuid uuid;
    EGLint size;
    return query(device, EGL_DEVICE_UUID_EXT, sizeof uuid, &uuid, &size) && memcmp(&uuid, wanted, sizeof uuid) == 0;
}

static bool can_initialise(EGLDeviceEXT device) {
    EGLBoolean (*initialise)(EGLDisplay, EGLint *, EGLint *) = inner.getProcAddress("eglInitialize");
    EGLBoolean (*terminate)(EGLDisplay) = inner.getProcAddress("eglTerminate");
    EGLDisplay display = inner.getPlatformDisplay(EGL_PLATFORM_DEVICE_EXT, device, NULL);
    if (!display || !initialise(display, NULL, NULL)) return false;
    terminate(display);
    return true;
}

static bool is_better(EGLDeviceEXT candidate, EGLDeviceEXT best) {
    if (!can_initialise(best)) return true;
    bool adds_cuda = has_extension(candidate, "EGL_NV_device_cuda") && !has_extension(best, "EGL_NV_device_cuda");
    return adds_cuda && can_initialise(candidate);
}

/* A GPU can be listed more than once, and then some of its entries may not work. */
static EGLDeviceEXT best_device(DeviceList all, const Uuid *uuid) {
    EGLDeviceEXT best = NULL;
    for (int n = 0; n < all.count; n++) {
        if (!is_gpu(all.devices[n], uuid)) continue;
        if (!best || is_better(all.devices[n], best)) best = all.devices[n];
    }
    return best;
}

static DeviceList choose_devices(const VisibleGpus *visible) {
    if (!visible->has_driver) return inner_devices();
    DeviceList all = inner_devices();
    DeviceList chosen = {.devices = calloc((size_t)visible->count, sizeof(EGLDeviceEXT))};
    while (chosen.devices && chosen.count < visible->count) {
        EGLDeviceEXT device = best_device(all, &visible->uuids[chosen.count]);
        if (!device) {
            warn_of_unlisted_gpu("EGL", chosen.count);
            break;
        }
        chosen.devices[chosen.count++] = device;
    }
    free(all.devices);
    expect_a_display(chosen.count);
    return chosen;
}

static DeviceList confined_devices(void) {
    pthread_mutex_lock(&lock);
    if (!is_known) {
        free(confined.devices);
        confined = choose_devices(visible_gpus());
        is_known = true;
        EGLint (*take_error)(void) = inner.getProcAddress("eglGetError");
        take_error(); /* it would be ours, and not the program's */
    }
    pthread_mutex_unlock(&lock);
    return confined;
}

/* libglvnd has checked the arguments. */
static EGLBoolean query_devices(EGLint room, EGLDeviceEXT *devices, EGLint *count) {
    DeviceList list = confined_devices();
    *count = list.count;
    if (!devices) return true;
    if (room < list.count) *count = room;
    for (int n = 0; n < *count; n++) devices[n] = list.devices[n];
    return true;
}

static bool is_listed(DeviceList list, EGLDeviceEXT device) {
    for (int n = 0; n < list.count; n++)
        if (list.devices[n] == device) return true;
    return false;
}

/* The device platform takes its device as the native display, and refuses one among the attributes. */
static EGLDisplay display_on(EGLDeviceEXT device, const EGLAttrib *attributes) {
    EGLAttrib others[attribute_list_length(attributes)];
    copy_with_device(others, attributes, NULL);
    return inner.getPlatformDisplay(EGL_PLATFORM_DEVICE_EXT, device, attributes ? others : NULL);
}

static EGLDisplay get_display(EGLenum platform, void *native, const EGLAttrib *attributes) {
    note_display_wanted();
    /* A window system's display is on the GPU of its screen, which is not ours to choose. */
    if (native || is_window_system(platform) || !visible_gpus()->has_driver)
        return inner.getPlatformDisplay(platform, native, attributes);
    DeviceList list = confined_devices();
    EGLDeviceEXT named = explicit_device(attributes);
    if (!named) return list.count > 0 ? display_on(list.devices[0], attributes) : NULL;
    if (platform != EGL_PLATFORM_DEVICE_EXT && is_listed(list, named)) return display_on(named, attributes);
    return inner.getPlatformDisplay(platform, native, attributes); /* for the driver's own error */
}

static void *get_proc_address(const char *name) {
    if (strcmp(name, "eglQueryDevicesEXT") == 0) return query_devices;
    return inner.getProcAddress(name);
}

/* Mesa is for a machine with no NVIDIA driver, where a job script that is shared with GPU nodes must still work. */
static void *open_inner_vendor(void) {
    const char *name = getenv(INNER_VENDOR_VARIABLE);
    void *library = dlopen(name ? name : "libEGL_nvidia.so.0", RTLD_LAZY);
    if (!library) library = dlopen("libEGL_mesa.so.0", RTLD_LAZY);
    return library;
}

EXPORT EGLBoolean __egl_Main(uint32_t abi, const __EGLapiExports *exports, void *vendor, __EGLapiImports *imports) {
    if (!start_vendor(open_inner_vendor(), abi, exports, vendor, imports, &inner)) return false;
    imports->getPlatformDisplay = get_display;
    imports->getProcAddress = get_proc_address;
    pthread_atfork(NULL, NULL, forget_in_child);
    return true;
}
