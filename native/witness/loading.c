#include "loading.h"

#include "audit/libraries.h"
#include "audit/program.h"
#include "events/event.h"
#include "events/process.h"
#include "scripts.h"
#include "text.h"
#include "touch.h"
#include "watchers.h"

/* These choose GPUs from lists of their own, which are not watched. */
static const struct {
    const char *prefix;
    const char *api;
} unchecked_libraries[] = {
    {"libOpenCL", "OpenCL"},
    {"libnvidia-opencl.", "OpenCL"},
    {"libnvidia-encode.", "NVENC"},
    {"libnvcuvid.", "NVDEC"},
};

static bool reads_whole_environment;
static bool has_python; /* even one whose stack we cannot read */

static bool is_environ(const char *name) { return equal(name, "environ") || equal(name, "__environ"); }

/* A program that uses libc's variable may hold a copy of it, and then defines it. */
static bool uses_environ(Library library) {
    if (is_libc(library) || reads_mask_for_cuda(library)) return false;
    return definition_in(library, "__environ") || imports_any(library, is_environ);
}

void note_library(Library library) {
    if (is_learning() && uses_environ(library)) reads_whole_environment = true;
    if (is_learning() && definition_in(library, "Py_Initialize")) has_python = true;
    /* NCCL comes with every import of PyTorch, and does nothing until it is called. */
    if (is_transport(library) && !is_nccl(library)) note_touch(TOUCH_TRANSPORT);
    for (size_t n = 0; n < COUNT(unchecked_libraries); n++) {
        Event event;
        if (!is_named(library, unchecked_libraries[n].prefix) || !event_begin(&event, "loaded")) continue;
        event_text(&event, "api", unchecked_libraries[n].api);
        event_finish(&event);
    }
}

/* The stand-in for nvidia-smi is a shell script, and the real one does not read the mask. */
static bool is_our_smi(void) {
    const char *ours = process_variable(SMI_VARIABLE);
    return ours && equal(ours, (const char *)auxiliary_value(AT_EXECFN));
}

/* A shell, Perl or make copies its environment as it starts, and no later read of the mask can be seen. Python's can,
 * by our own code inside it. */
void note_program(void) {
    if (!reads_whole_environment || has_python || is_our_smi()) return;
    note_touch(TOUCH_MASK);
    watch_scripts();
}
