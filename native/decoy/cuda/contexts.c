/* The driver API's contexts. One that the program creates is a real one of its own, whose ordinal is noted. */
#include <dlfcn.h>

#include "abi/cuda.h"
#include "current.h"
#include "handlers.h"
#include "owners.h"
#include "primary.h"
#include "visible.h"

/* NVIDIA's code makes a context for the thread's ordinal. One of its own threads has none, and serves the others. */
static bool is_for_the_program(const Request *request) {
    return !request->is_nested && (has_chosen_ordinal() || !is_any_in_use());
}

void retain_primary(Request *request) {
    void **context = pointer_at(request, 0);
    if (!succeeds(request)) return;
    note_cuda_started();
    note_true_primary(*context);
    if (request->ordinal != NO_ORDINAL) {
        add_user(request, request->ordinal);
        *context = shown_context(*context, request->ordinal);
    } else if (is_for_the_program(request)) {
        add_runtime_as_user(request, current_ordinal());
    }
}

/* One release too many must not take away another ordinal's context. */
void release_primary(Request *request) {
    if (request->ordinal == NO_ORDINAL) return;
    if (remove_user(request->ordinal)) witness->note_release(request->ordinal, false);
    else if (is_any_in_use()) answer(request, CUDA_ERROR_INVALID_CONTEXT);
}

/* While another ordinal needs the context, the memory of the one that is reset stays allocated. */
void reset_primary(Request *request) {
    if (request->ordinal == NO_ORDINAL) return;
    if (is_another_in_use(request->ordinal)) answer(request, CUDA_SUCCESS);
    else if (!succeeds(request)) return;
    remove_all_users(request->ordinal);
    witness->note_release(request->ordinal, true);
}

void get_primary_state(Request *request) {
    int *is_active = pointer_at(request, 2);
    if (succeeds(request) && is_active && is_another_in_use(request->ordinal))
        *is_active &= is_in_use(request->ordinal);
}

/* Returns the new context's ordinal, or NO_ORDINAL if the program did not make one. */
static int create(Request *request) {
    void **context = pointer_at(request, 0);
    if (!succeeds(request) || (request->sees_true_device && !is_for_the_program(request))) return NO_ORDINAL;
    int ordinal = request->sees_true_device ? current_ordinal() : request->ordinal;
    note_handle(*context, ordinal);
    record_context(request, ordinal);
    return ordinal;
}

void create_context(Request *request) {
    int ordinal = create(request);
    if (ordinal != NO_ORDINAL && !request->sees_true_device) push_ordinal(ordinal);
}

void create_green_context(Request *request) { create(request); }

static void *true_current_context(void) {
    void *context = NULL;
    void *driver = dlopen("libcuda.so.1", RTLD_LAZY | RTLD_NOLOAD);
    if (!driver) return NULL;
    CUresult (*get_current)(void **) = dlsym(driver, "cuCtxGetCurrent");
    get_current(&context);
    dlclose(driver);
    return context;
}

/* Destroying the current context pops it (documented). */
void destroy_context(Request *request) {
    bool is_current = pointer_at(request, 0) == true_current_context();
    if (!succeeds(request)) return;
    witness->note_release(request->ordinal, false);
    if (is_current) pop_ordinal();
}

/* Setting no context is a pop (documented). */
void set_context(Request *request) {
    if (!succeeds(request)) return;
    if (request->ordinal == NO_ORDINAL) pop_ordinal();
    else choose_ordinal(request->ordinal);
}

void push_context(Request *request) {
    if (succeeds(request) && request->ordinal != NO_ORDINAL) push_ordinal(request->ordinal);
}

void pop_context(Request *request) {
    void **context = pointer_at(request, 0);
    if (!succeeds(request)) return;
    if (context) *context = shown_context(*context, likeliest_ordinal());
    pop_ordinal();
}

void get_context(Request *request) {
    void **context = pointer_at(request, 0);
    if (succeeds(request)) *context = shown_context(*context, likeliest_ordinal());
}

void get_context_device(Request *request) {
    CUdevice *device = pointer_at(request, 0);
    if (succeeds(request)) *device = request->ordinal == NO_ORDINAL ? likeliest_ordinal() : request->ordinal;
}
