#include "kernels.h"

#include "abi/cuda.h"
#include "events/event.h"
#include "ownership.h"

enum { REMEMBERED_KERNELS = 4093 /* a prime */ };

typedef int (*GetParameter)(Word kernel, size_t position, size_t *offset, size_t *size);
typedef Word UnalignedWord __attribute__((aligned(1), may_alias));

/* Only a refusal tells these facts, and that is slow. Sizes are asked at each launch, since a handle can be reused. */
typedef union {
    struct {
        Word kernel : 48;
        Word parameters : 15;
        Word has_no_context : 1;
    };
    Word whole;
} Shape;

static Shape shapes[REMEMBERED_KERNELS];

static GetParameter getter(const Launch *launch, bool has_no_context) {
    return address_in(launch->driver, has_no_context ? "cuKernelGetParamInfo" : "cuFuncGetParamInfo");
}

static size_t count_parameters(const Launch *launch, bool has_no_context) {
    GetParameter get = getter(launch, has_no_context);
    size_t count = 0;
    size_t offset, size;
    while (get && get(launch->kernel, count, &offset, &size) == CUDA_SUCCESS) count++;
    return count;
}

static void advise_newer_driver(void) {
    Event event;
    if (!event_begin(&event, "advice")) return;
    event_text(&event, "text", "whose memory each kernel is given was not checked, which needs driver 550 or later");
    event_finish(&event);
}

static Shape shape_of(const Launch *launch) {
    Word *slot = &shapes[launch->kernel % REMEMBERED_KERNELS].whole;
    Shape shape = {.whole = __atomic_load_n(slot, __ATOMIC_RELAXED)};
    if (shape.kernel == launch->kernel) return shape;
    if (!getter(launch, false)) advise_newer_driver();
    shape = (Shape){{launch->kernel, count_parameters(launch, false), false}};
    if (!shape.parameters) shape = (Shape){{launch->kernel, count_parameters(launch, true), true}};
    __atomic_store_n(slot, shape.whole, __ATOMIC_RELAXED);
    return shape;
}

bool has_no_context(const Launch *launch) { return shape_of(launch).has_no_context; }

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
static const UnalignedWord *words_of(const Launch *launch, size_t position, size_t offset, size_t size) {
    if (launch->parameters) return launch->parameters[position];
    const char *buffer = extra_value(launch, CU_LAUNCH_PARAM_BUFFER_POINTER_AS_INT);
    const size_t *bytes = extra_value(launch, CU_LAUNCH_PARAM_BUFFER_SIZE_AS_INT);
    return buffer && bytes && offset + size <= *bytes ? (const UnalignedWord *)(buffer + offset) : NULL;
}

/* A pointer that is a parameter by itself must be reachable. But the unused parts of a structure hold stale pointers,
 * as PyTorch's do (measured), so one inside a structure counts only if the launch has no reachable pointer at all. */
int foreign_memory(const Launch *launch, int device) {
    Shape shape = shape_of(launch);
    GetParameter get = getter(launch, shape.has_no_context);
    bool has_reachable = false;
    int in_structure = NO_ORDINAL;
    size_t offset, size;
    for (size_t n = 0; n < shape.parameters && get(launch->kernel, n, &offset, &size) == CUDA_SUCCESS; n++) {
        const UnalignedWord *words = words_of(launch, n, offset, size);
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
