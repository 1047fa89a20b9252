/* Takes each call from the witness to its handler.
 *
 * A handler puts the arguments in the terms of the one true device, and the answer in the terms of the ordinal. All
 * ordinals share one primary context. The first that a process uses gets its true handle, and later ones get
 * tokens, which work as arguments of the driver API but not inside structures or in NVIDIA's other libraries.
 * Imported memory is taken to be on the current ordinal. All ordinals share a default memory pool, whose memory is
 * taken to be on the stream's ordinal once several have asked for it. */
#include "answers.h"
#include "arguments.h"
#include "callers.h"
#include "edges.h"
#include "handlers.h"
#include "visible.h"

typedef struct {
    const char *name;
    Serve *handler;
    bool is_for_all;
    ArgumentKind kinds[MOST_ARGUMENTS + 1]; /* The first keeps the list from being empty. */
} Row;

static const Row rows[] = {
#define CALL(name, handler, ...) {#name, handler, false, {_, __VA_ARGS__}},
#define FOR_ALL(name, handler, ...) {#name, handler, true, {_, __VA_ARGS__}},
#include "decoy/calls.h"
};

void pass_on(UNUSED Request *request) {}

/* A copy lasts only until its handler returns. */
void pass_copies(Request *request) { succeeds(request); }

void leave_untranslated(Request *request) {
    if (visible_count() > 1) report_limit(UNTRANSLATED_CALL, request->name);
}

static bool is_driver_call(const char *name) { return name[0] == 'c' && !is_runtime_call(name); }

static __attribute__((noinline)) void serve_in_full(Call *call, const Row *row, int version) {
    Library caller = call->hook->library;
    View view = is_driver_call(row->name) ? view_of(caller) : view_by_name(caller);
    Request request = {call, row->name, version, NO_ORDINAL, NO_ORDINAL, .is_nested = is_inside_a_call()};
    request.sees_true_device = request.is_nested || view != SEES_DECOYS;
    if (request.sees_true_device && !row->is_for_all) return;

    Copy copy;
    if (!request.sees_true_device) translate_arguments(&request, row->kinds + 1, &copy);
    row->handler(&request);
}

static void serve(Call *call) {
    HandedOver handed = {.as_data = call->hook->data};
    const Row *row = &rows[handed.row];
    if (row->handler == get_device && get_device_again(call)) return;
    serve_in_full(call, row, handed.version);
}

static void decline(UNUSED Call *call) {}

EXPORT Handler gpu_matrix_decoy_connect(const WitnessServices *services) {
    witness = services;
    if (topology()->real_slot == NO_GPU) return decline;
    witness->take_answers_from(&answers);
    return serve;
}
