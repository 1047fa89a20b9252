/* Gives each entry a display of its own, and passes the work on to the one inner display.
 * A window system's display is not ours to wrap, so every call here also takes an inner one. */
#include <pthread.h>

#include "functions.h"
#include "platforms.h"
#include "processes.h"
#include "unsupported.h"
#include "vendor.h"

enum { CONTEXT_MIB = 8 }; /* as on an H100, rounded up (measured) */

typedef struct {
    EGLDisplay inner;
    bool is_initialised;
    unsigned contexts;
} Display;

static Display displays[MOST_ENTRIES];
static bool any_context_made;
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

static void take_lock(void) { pthread_mutex_lock(&lock); }

static void drop_lock(void) { pthread_mutex_unlock(&lock); }

void prepare_displays(void) { pthread_atfork(take_lock, drop_lock, drop_lock); }

static bool is_ours(const Display *display) { return points_into(display, displays, sizeof displays); }

static const EglEntry *entry_of(const Display *display) { return &topology()->entries[display - displays]; }

void *unwrap(void *handle) {
    const Display *display = handle;
    return is_ours(display) ? display->inner : handle;
}

const EglEntry *current_entry(void) {
    const Display *display = current_display();
    return is_ours(display) ? entry_of(display) : NULL;
}

bool context_was_made(void) { return __atomic_load_n(&any_context_made, __ATOMIC_RELAXED); }

/* Keeps NVML's list of graphics processes true. The caller holds the lock. */
static void set_context_count(Display *display, unsigned count) {
    int gpu = entry_of(display)->gpu;
    display->contexts = count;
    if (gpu == NO_GPU) return;
    unsigned on_gpu = 0;
    for (int n = 0; n < topology()->entry_count; n++)
        if (topology()->entries[n].gpu == gpu) on_gpu += displays[n].contexts;
    list_process(gpu, GRAPHICS_CONTEXT, on_gpu * CONTEXT_MIB);
}

static EGLDisplay refuse_display(EGLint error) {
    answer(error);
    return NULL;
}

static EGLDisplay display_for(const EglEntry *entry, const EGLAttrib *attributes) {
    if (!entry) return refuse_display(EGL_BAD_PARAMETER);
    Display *display = &displays[entry - topology()->entries];
    take_lock();
    if (!display->inner) display->inner = open_inner_display(attributes);
    bool is_open = display->inner != NULL;
    drop_lock();
    return is_open ? display : NULL;
}

/* `named` is the entry in the attributes, or NULL. */
static EGLDisplay window_display(EGLenum platform, void *native, const EGLAttrib *attributes, const EglEntry *named) {
    if (!named) return inner.getPlatformDisplay(platform, native, attributes);
    if (named->gpu != screen_entry()->gpu) {
        report_unsupported("a window system's EGL display on a decoy GPU");
        return refuse_display(EGL_BAD_MATCH);
    }
    EGLAttrib translated[attribute_list_length(attributes)];
    copy_with_device(translated, attributes, inner_device(named->gpu));
    return inner.getPlatformDisplay(platform, native, translated);
}

/* The errors about a device among the attributes are those of EGL_EXT_explicit_device (documented). */
EGLDisplay get_display(EGLenum platform, void *native, const EGLAttrib *attributes) {
    defer_to_inner();
    EGLDeviceEXT device = explicit_device(attributes);
    if (platform == EGL_PLATFORM_DEVICE_EXT)
        return device ? refuse_display(EGL_BAD_ATTRIBUTE) : display_for(entry_of_device(native), attributes);
    const EglEntry *entry = entry_of_device(device);
    if (device && !entry) return refuse_display(EGL_BAD_DEVICE_EXT);
    if (is_window_system(platform) && screen_entry()) return window_display(platform, native, attributes, entry);
    /* The default display is the first entry's (assumed). */
    if (!entry && topology()->entry_count > 0) entry = &topology()->entries[0];
    return display_for(native ? NULL : entry, NULL);
}

static EGLBoolean initialise(Display *display, EGLint *major, EGLint *minor) {
    defer_to_inner();
    if (!is_ours(display)) return inner_calls.initialise(display, major, minor);
    if (entry_of(display)->is_broken) return answer(EGL_NOT_INITIALIZED);
    take_lock();
    EGLBoolean done = inner_calls.initialise(display->inner, major, minor);
    if (done) display->is_initialised = true;
    drop_lock();
    return done;
}

static bool is_in_use(EGLDisplay inner_display) {
    for (size_t n = 0; n < COUNT(displays); n++)
        if (displays[n].is_initialised && displays[n].inner == inner_display) return true;
    return false;
}

static EGLBoolean terminate(Display *display) {
    defer_to_inner();
    if (!is_ours(display)) return inner_calls.terminate(display);
    take_lock();
    display->is_initialised = false;
    set_context_count(display, 0);
    EGLBoolean done = is_in_use(display->inner) ? answer(EGL_SUCCESS) : inner_calls.terminate(display->inner);
    drop_lock();
    return done;
}

/* The inner display may have been initialised for another entry, so it cannot tell. */
static bool is_ready(const Display *display) { return !is_ours(display) || display->is_initialised; }

static EGLContext create_context(Display *display, EGLConfig config, EGLContext share, const EGLint *attributes) {
    if (!is_ready(display)) {
        answer(EGL_NOT_INITIALIZED);
        return NULL;
    }
    defer_to_inner();
    EGLContext context = inner_calls.create_context(unwrap(display), config, share, attributes);
    if (!context) return NULL;
    __atomic_store_n(&any_context_made, true, __ATOMIC_RELAXED);
    take_lock();
    if (is_ours(display)) set_context_count(display, display->contexts + 1);
    drop_lock();
    return context;
}

static EGLBoolean destroy_context(Display *display, EGLContext context) {
    defer_to_inner();
    if (!inner_calls.destroy_context(unwrap(display), context)) return false;
    take_lock();
    if (is_ours(display) && display->contexts) set_context_count(display, display->contexts - 1);
    drop_lock();
    return true;
}

static EGLBoolean display_attribute(Display *display, EGLint name, EGLAttrib *value) {
    if (!is_ready(display)) return answer(EGL_NOT_INITIALIZED);
    if (name == EGL_DEVICE_EXT) {
        *value = (EGLAttrib)(is_ours(display) ? entry_of(display) : screen_entry());
        return answer(EGL_SUCCESS);
    }
    defer_to_inner();
    return inner_calls.display_attribute(unwrap(display), name, value);
}

static const char *display_string(Display *display, EGLint name) {
    defer_to_inner();
    const char *text = inner_calls.display_string(unwrap(display), name);
    if (text && name == EGL_VENDOR && is_ours(display)) return vendor_of(entry_of(display));
    return text;
}

void *display_call(const char *name) {
    static const NamedFunction calls[] = {
        {"eglInitialize", initialise},
        {"eglTerminate", terminate},
        {"eglCreateContext", create_context},
        {"eglDestroyContext", destroy_context},
        {"eglQueryString", display_string},
        {"eglQueryDisplayAttribEXT", display_attribute},
        {"eglQueryDisplayAttribKHR", display_attribute},
        {"eglQueryDisplayAttribNV", display_attribute},
    };
    return find_function(calls, COUNT(calls), name);
}
