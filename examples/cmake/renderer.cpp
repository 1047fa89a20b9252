#include "renderer.h"

#include <EGL/egl.h>
#include <EGL/eglext.h>

int image_bytes(int width, int height) { return 4 * width * height; }

bool open_renderer(int ordinal) {
    auto list = reinterpret_cast<PFNEGLQUERYDEVICESEXTPROC>(eglGetProcAddress("eglQueryDevicesEXT"));
    EGLDeviceEXT devices[64];
    EGLint count = 0;
    if (!list || !list(64, devices, &count)) return false;

    int index = ordinal; // The fault: EGL's list ignores the mask.
    if (index < 0 || index >= count) return false;

    EGLDisplay display = eglGetPlatformDisplay(EGL_PLATFORM_DEVICE_EXT, devices[index], nullptr);
    if (!eglInitialize(display, nullptr, nullptr) || !eglBindAPI(EGL_OPENGL_API)) return false;
    EGLContext context = eglCreateContext(display, EGL_NO_CONFIG_KHR, EGL_NO_CONTEXT, nullptr);
    return context != EGL_NO_CONTEXT;
}
