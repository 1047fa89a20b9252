/* For a libglvnd vendor that stands over another and keeps its handles, as confinement's two do. */
#pragma once
#include <dlfcn.h>
#include <stdbool.h>

#include "abi/glvnd.h"

/* Starts the vendor in `library`, which may be NULL. It fills `imports`, and the two calls that the outer vendor will
 * replace there are kept in `inner`. The rest is left unread, since an older libglvnd's table is shorter. */
static inline bool start_vendor(void *library, uint32_t abi, const __EGLapiExports *exports, void *vendor,
                                __EGLapiImports *imports, __EGLapiImports *inner) {
    EglVendorMain inner_main = library ? dlsym(library, "__egl_Main") : NULL;
    if (!inner_main || !inner_main(abi, exports, vendor, imports)) return false;
    inner->getPlatformDisplay = imports->getPlatformDisplay;
    inner->getProcAddress = imports->getProcAddress;
    return true;
}
