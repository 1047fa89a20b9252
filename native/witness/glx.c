/* GLX contexts, watched where libglvnd hands over to a vendor. Only a current context can say
 * which GPU it is on, so one counts when it is made current. */
#include "abi/gl.h"
#include "abi/glvnd.h"
#include "graphics.h"
#include "kernel.h"
#include "python.h"
#include "text.h"
#include "watchers.h"

/* A vendor's queries. They are looked up once, because a program may make a context current for every frame. */
typedef struct {
    GlGetString get_string;
    GlGetIndexedBytes get_bytes;
    int (*is_direct)(void *display, void *context);
} Queries;

/* Any other context may lack the UUID query, and asking would leave the program a GL error. */
static bool is_direct_nvidia(const Queries *queries, void *display, void *context) {
    if (!queries->get_string || !queries->is_direct) return false;
    const char *maker = queries->get_string(GL_VENDOR);
    return maker && contains(maker, "NVIDIA") && queries->is_direct(display, context);
}

static void make_current(Call *call, void *context) {
    const Queries *queries = call->hook->data;
    void *display = (void *)call->arguments[0];
    Event event;
    if (!(int)make_call(call) || !context || !event_begin(&event, "graphics")) return;
    unsigned char uuid[UUID_BYTES] = {0};
    bool is_nvidia = is_direct_nvidia(queries, display, context);
    if (is_nvidia && queries->get_bytes) queries->get_bytes(GL_DEVICE_UUID_EXT, 0, uuid);
    event_text(&event, "api", "glx");
    add_device(&event, is_nvidia, uuid);
    finish_with_stack(&event, call);
}

static void on_make_current(Call *call) { make_current(call, (void *)call->arguments[2]); }

static void on_make_context_current(Call *call) { make_current(call, (void *)call->arguments[3]); }

static void on_vendor_look_up(Call *call) {
    const char *name = (const char *)call->arguments[0];
    const Queries *queries = call->hook->data;
    make_call(call);
    if (equal(name, "glXMakeCurrent")) intercept_result(call, on_make_current, queries);
    if (equal(name, "glXMakeContextCurrent")) intercept_result(call, on_make_context_current, queries);
}

static void on_vendor_start(Call *call) {
    __GLXapiImports *imports = (__GLXapiImports *)call->arguments[3];
    if (!(int)make_call(call) || !imports->getProcAddress) return;
    Queries *queries = map_memory(sizeof *queries);
    if (!queries) {
        report_gap("a process had no memory for watching GLX");
        return;
    }
    LookUp address_of = imports->getProcAddress;
    queries->get_string = address_of("glGetString");
    queries->get_bytes = address_of("glGetUnsignedBytei_vEXT");
    queries->is_direct = address_of("glXIsDirect");
    imports->getProcAddress = intercept((Hook){address_of, on_vendor_look_up, queries, call->hook->library});
}

void *watch_glx_vendor(const Binding *binding) { return intercept_binding(binding, on_vendor_start); }
