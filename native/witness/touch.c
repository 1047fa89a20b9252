/* The running test is named in the environment. Reading that on every call would slow a loop of launches, so a
 * function's first call opens a shortcut past us, which is closed whenever the environment changes. */
#include "touch.h"

#include "audit/libraries.h"
#include "events/event.h"
#include "events/process.h"

/* Stubs that touches leave to the watchers, whose events cannot be done without. */
enum { RESERVED_STUBS = 1024 };

static const char *const names[TOUCH_KINDS] = {
    [TOUCH_MASK] = "mask",           [TOUCH_SHARED_MASK] = "mask",  [TOUCH_CUDA] = "cuda",
    [TOUCH_NVML] = "nvml",           [TOUCH_GRAPHICS] = "graphics", [TOUCH_TRANSPORT] = "transport",
    [TOUCH_SCHEDULER] = "scheduler", [TOUCH_ENVIRON] = "environ",
};

static bool learning;
static bool is_noted[TOUCH_KINDS];
static bool is_assumed[TOUCH_KINDS]; /* some such call has no stub, so every test is taken to make it */

__attribute__((constructor)) static void find_request(UNUSED int count, UNUSED char **arguments, char **variables) {
    const char *request = variable_in(variables, LEARN_VARIABLE);
    learning = request && *request;
}

bool is_learning(void) { return learning; }

bool reads_mask_for_cuda(Library library) {
    return is_nvidias(library) || is_stand_in(library) || is_named(library, "libc10_cuda.");
}

/* The flag is set before the test's name is read, so a change in between clears it again. */
void note_touch(Touch touch) {
    if (!learning || __atomic_load_n(&is_noted[touch], __ATOMIC_RELAXED)) return;
    __atomic_store_n(&is_noted[touch], true, __ATOMIC_SEQ_CST);
    Event event;
    if (!event_begin(&event, "touch")) return;
    event_text(&event, "what", names[touch]);
    if (touch == TOUCH_SHARED_MASK) event_flag(&event, "may_be_shared", true);
    event_finish(&event);
}

void forget_touches(void) {
    for (Touch touch = 0; touch < TOUCH_KINDS; touch++) {
        __atomic_store_n(&is_noted[touch], false, __ATOMIC_SEQ_CST);
        if (__atomic_load_n(&is_assumed[touch], __ATOMIC_RELAXED)) note_touch(touch);
    }
    close_shortcuts(); /* last, so that none stays open for a call that saw the old flag */
}

static void on_call(Call *call) {
    open_shortcut(call->hook);
    note_touch((Touch)(Word)call->hook->data);
}

void *touching(Touch touch, Library library, void *address) {
    if (!learning) return address;
    if (unused_stubs() > RESERVED_STUBS) return intercept((Hook){address, on_call, (void *)(Word)touch, library});
    __atomic_store_n(&is_assumed[touch], true, __ATOMIC_RELAXED);
    note_touch(touch);
    return address;
}
