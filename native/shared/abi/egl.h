/* The parts of EGL that we use, from EGL/egl.h and EGL/eglext.h. */
#pragma once
#include <stdint.h>

typedef unsigned EGLBoolean;
typedef unsigned EGLenum;
typedef int32_t EGLint;
typedef intptr_t EGLAttrib;
typedef void *EGLConfig;
typedef void *EGLContext;
typedef void *EGLDeviceEXT;
typedef void *EGLDisplay;

enum {
    EGL_SUCCESS = 0x3000,
    EGL_NOT_INITIALIZED = 0x3001,
    EGL_BAD_ATTRIBUTE = 0x3004,
    EGL_BAD_MATCH = 0x3009,
    EGL_BAD_PARAMETER = 0x300C,
    EGL_NONE = 0x3038,
    EGL_VENDOR = 0x3053,
    EGL_EXTENSIONS = 0x3055,
    EGL_PLATFORM_DEVICE_EXT = 0x313F,
    EGL_PLATFORM_SURFACELESS_MESA = 0x31DD,
    EGL_BAD_DEVICE_EXT = 0x322B,
    EGL_DEVICE_EXT = 0x322C,
    EGL_DRM_DEVICE_FILE_EXT = 0x3233,
    EGL_CUDA_DEVICE_NV = 0x323A,
    EGL_DEVICE_UUID_EXT = 0x335C,
    EGL_RENDERER_EXT = 0x335F,
    EGL_DRM_RENDER_NODE_FILE_EXT = 0x3377,
};

typedef EGLBoolean (*EglQueryDevices)(EGLint room, EGLDeviceEXT *, EGLint *count);
typedef EGLBoolean (*EglQueryAttrib)(void *device_or_display, EGLint name, EGLAttrib *);
typedef const char *(*EglQueryString)(void *device_or_display, EGLint name);
typedef EGLBoolean (*EglQueryBinary)(EGLDeviceEXT, EGLint name, EGLint room, void *value, EGLint *size);
