#include "launches.h"

#include "abi/cuda.h"
#include "events/event.h"
#include "kernel.h"
#include "ownership.h"

enum { LISTS = 4093 /* a prime */ };

typedef int (*GetParameter)(Word kernel, size_t position, size_t *offset, size_t *size);
typedef Word UnalignedWord __attribute__((aligned(1), may_alias));

typedef struct {
    size_t offset;
    size_t size;
} Parameter;

/* Asking for each parameter at each launch is too slow. A layout is never changed or freed, so it is read without a
 * lock. */
typedef struct Layout {
    struct Layout *next;
    Word kernel;
    bool has_no_context;
    GetParameter get;
    size_t count;
    Parameter parameters[];
} Layout;

static Layout *layouts[LISTS];

static size_t count_parameters(GetParameter get, Word kernel) {
    size_t count = 0;
    Parameter parameter;
    while (get && get(kernel, count, &parameter.offset, &parameter.size) == CUDA_SUCCESS) count++;
    return count;
}

static void advise_newer_driver(void) {
    Event event;
    if (!event_begin(&event, "advice")) return;
    event_text(&event, "text", "whose memory each kernel is given was not checked, which needs driver 550 or later");
    event_finish(&event);
}

/* Only a refusal tells how many parameters there are, and whether the kernel is a CUfunction. */
static Layout *ask_for_layout(const Launch *launch) {
    Layout found = {.kernel = launch->kernel, .get = address_in(launch->driver, "cuFuncGetParamInfo")};
    if (!found.get) advise_newer_driver();
    found.count = count_parameters(found.get, found.kernel);
    if (!found.count) {
        found.has_no_context = true;
        found.get = address_in(launch->driver, "cuKernelGetParamInfo");
        found.count = count_parameters(found.get, found.kernel);
    }
    Layout *layout = map_memory(sizeof found + found.count * sizeof(Parameter));
    if (!layout) return NULL;
    *layout = found;
    for (size_t n = 0; n < found.count; n++)
        found.get(found.kernel, n, &layout->parameters[n].offset, &layout->parameters[n].size);
    return layout;
}

/* A handle can be reused for another kernel, whose parameters we must not read past. */
static bool still_holds(const Layout *layout) {
    if (!layout->count) return true;
    const Parameter *last = &layout->parameters[layout->count - 1];
    Parameter now;
    if (layout->get(layout->kernel, layout->count - 1, &now.offset, &now.size) != CUDA_SUCCESS) return false;
    return now.offset == last->offset && now.size == last->size;
}

static const Layout *layout_of(const Launch *launch) {
    static const Layout unknown = {.has_no_context = true};
    Layout **list = &layouts[launch->kernel % LISTS];
    Layout *layout = __atomic_load_n(list, __ATOMIC_ACQUIRE);
    while (layout && layout->kernel != launch->kernel) layout = layout->next;
    if (layout && still_holds(layout)) return layout;

    layout = ask_for_layout(launch);
    if (!layout) {
        report_gap("a process had no memory to note a kernel's parameters");
        return &unknown;
    }
    while (!__atomic_compare_exchange_n(list, &layout->next, layout, true, __ATOMIC_RELEASE, __ATOMIC_RELAXED))
        continue;
    return layout;
}

bool has_no_context(const Launch *launch) { return layout_of(launch)->has_no_context; }

const char *kernel_name(const Launch *launch) {
    int (*get_name)(const char **, Word) =
        address_in(launch->driver, has_no_context(launch) ? "cuKernelGetName" : "cuFuncGetName");
    const char *name;
    return get_name && get_name(&name, launch->kernel) == CUDA_SUCCESS ? name : NULL;
}

/* `extra` is a list of names and values. */
static const void *extra_value(const Launch *launch, Word name) {
    for (void *const *entry = launch->extra; entry && *entry; entry += 2)
        if ((Word)entry[0] == name) return entry[1];
    return NULL;
}

/* Returns NULL if the launch lacks the parameter. */
static const UnalignedWord *words_of(const Launch *launch, size_t position, Parameter parameter) {
    if (launch->parameters) return launch->parameters[position];
    const char *buffer = extra_value(launch, CU_LAUNCH_PARAM_BUFFER_POINTER_AS_INT);
    const size_t *bytes = extra_value(launch, CU_LAUNCH_PARAM_BUFFER_SIZE_AS_INT);
    if (!buffer || !bytes || parameter.offset + parameter.size > *bytes) return NULL;
    return (const UnalignedWord *)(buffer + parameter.offset);
}

/* A pointer that is a parameter by itself must be reachable. But the unused parts of a structure hold stale pointers,
 * as PyTorch's do (measured), so one inside a structure counts only if the launch has no reachable pointer at all. */
int foreign_memory(const Launch *launch, int device) {
    const Layout *layout = layout_of(launch);
    bool has_reachable = false;
    int in_structure = NO_ORDINAL;
    for (size_t n = 0; n < layout->count; n++) {
        const UnalignedWord *words = words_of(launch, n, layout->parameters[n]);
        size_t size = layout->parameters[n].size;
        bool is_plain = size == sizeof(Word);
        for (size_t at = 0; words && at < size / sizeof(Word) && (is_plain || !has_reachable); at++) {
            int owner = owner_of_memory(launch->driver, words[at]);
            if (owner == NOT_CUDA_MEMORY) continue;
            bool may_be_foreign = owner != device && owner != ANY_DEVICES_MEMORY;
            int foreign = may_be_foreign ? unreachable_owner(launch->driver, words[at], device) : NO_ORDINAL;
            if (foreign == NO_ORDINAL) has_reachable = true;
            else if (is_plain) return foreign;
            else in_structure = foreign;
        }
    }
    return has_reachable ? NO_ORDINAL : in_structure;
}
