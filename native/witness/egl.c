/* GL contexts. They are watched where libglvnd hands over to a vendor, because every EGL caller
 * passes there however it was linked, and because that interface is reached by dlsym. */
#include "abi/glvnd.h"
#include "audit/program.h"
#include "events/process.h"
#include "graphics.h"
#include "python.h"
#include "text.h"
#include "watchers.h"

enum { MOST_DRIVER_THREADS = 256, NO_THREAD = 0 };

/* Without a display, NVIDIA's Vulkan driver makes an EGL context of its own on each GPU when it starts (measured).
 * The program did not choose them, so a thread is listed here during such a call, and its context is passed over. */
static long driver_threads[MOST_DRIVER_THREADS];

static long *list_as_driver_thread(void) {
    long thread = thread_id();
    for (size_t n = 0; n < COUNT(driver_threads); n++) {
        long held = NO_THREAD;
        if (__atomic_compare_exchange_n(&driver_threads[n], &held, thread, false, __ATOMIC_RELAXED, __ATOMIC_RELAXED))
            return &driver_threads[n];
    }
    report_gap("too many threads started a Vulkan driver at once");
    return NULL;
}

static bool is_driver_thread(void) {
    long thread = thread_id();
    for (size_t n = 0; n < COUNT(driver_threads); n++)
        if (__atomic_load_n(&driver_threads[n], __ATOMIC_RELAXED) == thread) return true;
    return false;
}

static void on_create_for_driver(Call *call) {
    long *entry = list_as_driver_thread();
    make_call(call);
    if (entry) __atomic_store_n(entry, NO_THREAD, __ATOMIC_RELAXED);
}

static void on_look_up_for_driver(Call *call) {
    const char *name = (const char *)call->arguments[0];
    if (!make_call(call)) return;
    Binding found = {.to = call->hook->library, .name = name, .real = (void *)call->result};
    call->result = (Word)watch_egl_for_driver(&found);
}

void *watch_egl_for_driver(const Binding *binding) {
    if (equal(binding->name, "eglCreateContext")) return intercept_binding(binding, on_create_for_driver);
    if (equal(binding->name, "eglGetProcAddress")) return intercept_binding(binding, on_look_up_for_driver);
    return binding->real;
}

/* EGL_CUDA_DEVICE_NV would start CUDA (measured), so the GPU is known by its UUID alone. */
static bool ask_for_uuid(LookUp address_of, EGLDisplay display, unsigned char uuid[UUID_BYTES]) {
    EglQueryAttrib display_attribute = address_of("eglQueryDisplayAttribEXT");
    EglQueryString device_string = address_of("eglQueryDeviceStringEXT");
    EGLAttrib device = 0;
    if (!display_attribute || !device_string || !display_attribute(display, EGL_DEVICE_EXT, &device)) return false;
    const char *extensions = device_string((EGLDeviceEXT)device, EGL_EXTENSIONS);
    if (!extensions || !contains(extensions, "EGL_EXT_device_persistent_id")) return false;

    EglQueryBinary device_binary = address_of("eglQueryDeviceBinaryEXT");
    EGLint size;
    return device_binary && device_binary((EGLDeviceEXT)device, EGL_DEVICE_UUID_EXT, UUID_BYTES, uuid, &size);
}

static void on_create_context(Call *call) {
    LookUp address_of = (LookUp)call->hook->data;
    EGLDisplay display = (EGLDisplay)call->arguments[0];
    Event event;
    if (!make_call(call) || is_driver_thread() || !event_begin(&event, "graphics")) return;
    event_text(&event, "api", "egl");
    /* An optimised libglvnd jumps to the vendor, so the caller is the library that wanted the context. */
    event_text(&event, "caller", path_of_code(call->caller));

    EglQueryString display_string = address_of("eglQueryString");
    if (display_string) event_text(&event, "vendor", display_string(display, EGL_VENDOR));
    unsigned char uuid[UUID_BYTES];
    if (ask_for_uuid(address_of, display, uuid)) event_uuid(&event, uuid);
    /* The program's call succeeded, so any error now waiting is ours. */
    EGLint (*take_error)(void) = address_of("eglGetError");
    if (take_error) take_error();
    finish_with_stack(&event, call);
}

static void on_vendor_look_up(Call *call) {
    if (!equal((const char *)call->arguments[0], "eglCreateContext")) return;
    make_call(call);
    intercept_result(call, on_create_context, call->hook->real);
}

static void on_vendor_start(Call *call) {
    __EGLapiImports *imports = (__EGLapiImports *)call->arguments[3];
    if (!(EGLBoolean)make_call(call)) return;
    imports->getProcAddress = intercept(
        (Hook){.real = imports->getProcAddress, .handler = on_vendor_look_up, .library = call->hook->library});
}

void *watch_egl_vendor(const Binding *binding) { return intercept_binding(binding, on_vendor_start); }
