/* A libglvnd vendor that comes after the confined one, and stands over Mesa.
 *
 * libglvnd offers a display to each vendor in turn, and Mesa opens the windows that NVIDIA declines, as under Xvfb.
 * It still does. But it lists no device and opens no headless display, since those must be on a visible GPU. */
#include <dlfcn.h>
#include <stdlib.h>
#include <string.h>

#include "../inner_vendor.h"
#include "common.h"
#include "egl/platforms.h"

#define INNER_VENDOR_VARIABLE "GPU_MATRIX_CONFINE_EGL_FALLBACK"

static __EGLapiImports inner;
static EGLint (*inner_error)(void);
static __thread bool has_declined;

static EGLBoolean list_no_devices(UNUSED EGLint room, UNUSED EGLDeviceEXT *devices, EGLint *count) {
    *count = 0;
    return true;
}

static EGLDisplay get_display(EGLenum platform, void *native, const EGLAttrib *attributes) {
    has_declined = !is_window_system(platform);
    return has_declined ? NULL : inner.getPlatformDisplay(platform, native, attributes);
}

/* If a vendor declines with no error, libglvnd drops the error of the vendor before it. */
static EGLint get_error(void) {
    if (!has_declined) return inner_error();
    has_declined = false;
    return EGL_BAD_PARAMETER;
}

static void *get_proc_address(const char *name) {
    if (strcmp(name, "eglQueryDevicesEXT") == 0) return list_no_devices;
    if (strcmp(name, "eglGetError") == 0) return get_error;
    return inner.getProcAddress(name);
}

/* A vendor can start only once, and on a machine with no NVIDIA driver the confined one has taken Mesa. */
static void *open_inner_vendor(void) {
    const char *name = getenv(INNER_VENDOR_VARIABLE);
    if (!name) return NULL;
    void *taken = dlopen(name, RTLD_LAZY | RTLD_NOLOAD);
    if (!taken) return dlopen(name, RTLD_LAZY);
    dlclose(taken);
    return NULL;
}

EXPORT EGLBoolean __egl_Main(uint32_t abi, const __EGLapiExports *exports, void *vendor, __EGLapiImports *imports) {
    if (!start_vendor(open_inner_vendor(), abi, exports, vendor, imports, &inner)) return false;
    inner_error = inner.getProcAddress("eglGetError");
    imports->getPlatformDisplay = get_display;
    imports->getProcAddress = get_proc_address;
    return inner_error != NULL;
}
