/* How a program says which display it wants: by a platform, and with EGL_EXT_explicit_device by an attribute too. */
#pragma once
#include <stdbool.h>
#include <stddef.h>

#include "abi/egl.h"

/* libglvnd gives a vendor EGL_NONE for the default display. */
static inline bool is_window_system(EGLenum platform) {
    return platform != EGL_PLATFORM_DEVICE_EXT && platform != EGL_PLATFORM_SURFACELESS_MESA && platform != EGL_NONE;
}

/* Returns the device that the attributes name, or NULL. */
static inline EGLDeviceEXT explicit_device(const EGLAttrib *attributes) {
    for (const EGLAttrib *pair = attributes; pair && pair[0] != EGL_NONE; pair += 2)
        if (pair[0] == EGL_DEVICE_EXT) return (EGLDeviceEXT)pair[1];
    return NULL;
}

/* Counts the EGL_NONE at the end too. */
static inline size_t attribute_list_length(const EGLAttrib *attributes) {
    size_t length = 0;
    while (attributes && attributes[length] != EGL_NONE) length += 2;
    return length + 1;
}

/* Copies the attributes, with `device` in place of the one that they name. NULL leaves that attribute out. */
static inline void copy_with_device(EGLAttrib *copy, const EGLAttrib *attributes, EGLDeviceEXT device) {
    for (const EGLAttrib *pair = attributes; pair && pair[0] != EGL_NONE; pair += 2) {
        bool names_device = pair[0] == EGL_DEVICE_EXT;
        if (names_device && !device) continue;
        *copy++ = pair[0];
        *copy++ = names_device ? (EGLAttrib)device : pair[1];
    }
    *copy = EGL_NONE;
}
