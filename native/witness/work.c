/* Every runtime and library ends in these calls of the driver, so they are watched there and nowhere above. */
#include "work.h"

#include "abi/cuda.h"
#include "audit/program.h"
#include "decoy_library.h"
#include "launches.h"
#include "ownership.h"
#include "python.h"
#include "text.h"

enum { MOST_ORDINALS = 64, NONE = -1 };

typedef uint64_t Ordinals; /* a bit for each */
typedef enum { WORKS, READS } Action;

typedef struct {
    const char *name; /* with any of the endings below */
    Handler handler;
    int position; /* of the argument that the handler's comment names */
} WorkCall;

static unsigned char uuids[MOST_ORDINALS][UUID_BYTES];
static Ordinals with_context;     /* now or earlier */
static int users[MOST_ORDINALS];  /* its contexts that were made or retained, and not given up */
static Ordinals noted[READS + 1]; /* in the running test, since the latest new context */

static Ordinals contexts(void) { return __atomic_load_n(&with_context, __ATOMIC_ACQUIRE); }

static bool has_context(int ordinal) { return ordinal >= 0 && ordinal < MOST_ORDINALS && contexts() >> ordinal & 1; }

static bool has_several_contexts(void) { return contexts() & (contexts() - 1); }

void forget_work(void) {
    __atomic_store_n(&noted[WORKS], 0, __ATOMIC_SEQ_CST);
    __atomic_store_n(&noted[READS], 0, __ATOMIC_SEQ_CST);
}

void note_context(int ordinal, const unsigned char uuid[UUID_BYTES]) {
    if (ordinal < 0 || ordinal >= MOST_ORDINALS || __atomic_fetch_add(&users[ordinal], 1, __ATOMIC_SEQ_CST)) return;
    __builtin_memcpy(uuids[ordinal], uuid, UUID_BYTES);
    __atomic_fetch_or(&with_context, (Ordinals)1 << ordinal, __ATOMIC_RELEASE);
    forget_work();
}

void note_release(int ordinal, bool is_reset) {
    if (!has_context(ordinal)) return;
    if (!is_reset && __atomic_sub_fetch(&users[ordinal], 1, __ATOMIC_SEQ_CST) > 0) return;
    __atomic_store_n(&users[ordinal], 0, __ATOMIC_SEQ_CST);
    forget_work();
}

static Ordinals closed_contexts(void) {
    Ordinals closed = 0;
    for (int ordinal = 0; ordinal < MOST_ORDINALS; ordinal++)
        if (has_context(ordinal) && !__atomic_load_n(&users[ordinal], __ATOMIC_SEQ_CST))
            closed |= (Ordinals)1 << ordinal;
    return closed;
}

static Library driver_of(const Call *call) { return call->hook->library; }

static const WorkCall *row_of(const Call *call) { return call->hook->data; }

static void note_work(const Call *call, int ordinal, Action action) {
    if (!has_context(ordinal) || __atomic_load_n(&noted[action], __ATOMIC_RELAXED) >> ordinal & 1) return;
    __atomic_fetch_or(&noted[action], (Ordinals)1 << ordinal, __ATOMIC_SEQ_CST);
    Event event;
    if (count_of_devices(driver_of(call)) < 2 || !event_begin(&event, "work")) return;
    event_uuid(&event, uuids[ordinal]);
    event_number(&event, "ordinal", ordinal);
    event_flag(&event, "only_reads", action == READS || !is_device_certain(call));
    event_flag(&event, "has_other_context", has_several_contexts());
    event_number(&event, "closed", (long)closed_contexts());
    finish_with_stack(&event, call);
}

/* Most processes have one context, and then nothing need be asked. */
static int only_device(void) { return contexts() ? __builtin_ctzll(contexts()) : NO_ORDINAL; }

static int device_in_use(const Call *call) {
    return has_several_contexts() ? current_device(driver_of(call)) : only_device();
}

/* The default streams are small numbers, and are the current context's. */
static int device_of_stream(const Call *call, Word stream) {
    return has_several_contexts() && stream > CU_STREAM_PER_THREAD ? owner_of_handle(stream) : device_in_use(call);
}

static bool differ(int one, int other) { return one != other && has_context(one) && has_context(other); }

/* A call on one device was given another's memory, stream or event. */
typedef struct {
    int device;
    const char *given;
    int owner;
    const char *kernel;
    bool only_asks;
} Mismatch;

/* Returns whether it is certain. */
static bool record_mismatch(const Call *call, Mismatch mismatch) {
    if (!is_device_certain(call)) return false;
    Event event;
    if (!event_begin(&event, "mismatch")) return true;
    event_uuid(&event, uuids[mismatch.device]);
    event_number(&event, "ordinal", mismatch.device);
    event_text(&event, "call", row_of(call)->name);
    event_text(&event, "given", mismatch.given);
    event_number(&event, "owner", mismatch.owner);
    event_text(&event, "kernel", mismatch.kernel);
    event_flag(&event, "only_asks", mismatch.only_asks);
    finish_with_stack_of_failing_call(&event, call);
    return true;
}

/* Decoys share one context, so the driver beneath them cannot give the error that it documents. */
static void record_refusal(Call *call, Mismatch mismatch, CUresult error) {
    if (!record_mismatch(call, mismatch) || !has_decoys()) return;
    call->result = error;
    call->is_made = true;
}

static bool is_from_runtime(const Call *call) {
    const char *path = path_of_code(call->caller);
    return path && starts_with(file_name(path), "libcudart");
}

/* A kernel with no context runs in its stream's, but the runtime's launches must be in a stream of the current device
 * (both documented). */
static void check_launch(const Call *call, const Launch *launch) {
    int device = device_in_use(call);
    if (has_several_contexts() && launch->kernel && has_context(device)) {
        int owner = launch->stream > CU_STREAM_PER_THREAD ? owner_of_handle(launch->stream) : device;
        if (differ(owner, device) && has_no_context(launch) && !is_from_runtime(call)) device = owner;
        if (differ(owner, device)) {
            record_mismatch(call, (Mismatch){device, "stream", owner, kernel_name(launch), false});
        } else if ((owner = foreign_memory(launch, device)) != NO_ORDINAL) {
            record_mismatch(call, (Mismatch){device, "memory", owner, kernel_name(launch), false});
        }
    }
    note_work(call, device, WORKS);
}

/* The position is that of `extra`, if the call has it. */
static void on_launch(Call *call) {
    enum { STREAM = 8, PARAMETERS = 9 };
    int extra = row_of(call)->position;
    Launch launch = {driver_of(call), call->arguments[0], argument_at(call, STREAM),
                     (void *const *)argument_at(call, PARAMETERS),
                     extra == NONE ? NULL : (void *const *)argument_at(call, extra)};
    check_launch(call, &launch);
}

static void on_configured_launch(Call *call) {
    const Word *arguments = call->arguments;
    const CUlaunchConfig *config = (const CUlaunchConfig *)arguments[0];
    if (!config) return;
    Launch launch = {driver_of(call), arguments[1], (Word)config->hStream, (void *const *)arguments[2],
                     (void *const *)arguments[3]};
    check_launch(call, &launch);
}

/* The position is that of the stream, if the call has one. */
static void on_work(Call *call) {
    int stream = row_of(call)->position;
    note_work(call, device_of_stream(call, stream == NONE ? 0 : call->arguments[stream]), WORKS);
}

static void on_allocation(Call *call) {
    forget_memory();
    on_work(call);
}

static void on_mapping(UNUSED Call *call) { forget_memory(); }

static void on_import(Call *call) {
    forget_memory();
    note_work(call, device_in_use(call), READS);
}

/* From now on its kernels may use the peer's memory through pointers that we cannot see. */
static void on_peer_access(Call *call) {
    for (int ordinal = 0; ordinal < MOST_ORDINALS; ordinal++) note_work(call, ordinal, READS);
}

/* A copy may join any two devices, whichever is current (documented). The position is that of the source, if any. */
static void on_copy(Call *call) {
    int source = row_of(call)->position;
    note_work(call, owner_of_memory(driver_of(call), call->arguments[0]), WORKS);
    if (source != NONE) note_work(call, owner_of_memory(driver_of(call), call->arguments[source]), READS);
}

static void note_rows(const Call *call, CUmemorytype type, CUdeviceptr address, Action action) {
    if (type == CU_MEMORYTYPE_DEVICE || type == CU_MEMORYTYPE_UNIFIED)
        note_work(call, owner_of_memory(driver_of(call), address), action);
}

static void on_copy_of_rows(Call *call) {
    const CUDA_MEMCPY2D *rows = (const CUDA_MEMCPY2D *)call->arguments[0];
    if (!rows) return;
    note_rows(call, rows->dstMemoryType, rows->dstDevice, WORKS);
    note_rows(call, rows->srcMemoryType, rows->srcDevice, READS);
}

static void on_creation(Call *call) {
    if ((int)make_call(call) == CUDA_SUCCESS) note_handle(*(const Word *)call->arguments[0], device_in_use(call));
}

static void on_destruction(Call *call) { forget_handle(call->arguments[0]); }

static void check_event(Call *call, int device) {
    int owner = owner_of_handle(call->arguments[row_of(call)->position]);
    if (differ(owner, device))
        record_refusal(call, (Mismatch){device, "event", owner, NULL, false}, CUDA_ERROR_INVALID_HANDLE);
}

/* An event must share a context with the stream that records it, and with an event that it is timed against (both
 * documented). The position is that of the event. */
static void on_record(Call *call) {
    if (has_several_contexts()) check_event(call, device_of_stream(call, call->arguments[1]));
}

static void on_timing(Call *call) {
    if (has_several_contexts()) check_event(call, owner_of_handle(call->arguments[2]));
}

/* A launcher such as Triton's asks this of each argument, and gives up before the launch. */
static void on_pointer_query(Call *call) {
    Word address = call->arguments[2];
    if (!has_several_contexts() || (int)call->arguments[1] != CU_POINTER_ATTRIBUTE_DEVICE_POINTER) return;
    int device = device_in_use(call);
    if (!differ(owner_of_memory(driver_of(call), address), device)) return;
    int owner = unreachable_owner(driver_of(call), address, device);
    if (owner != NO_ORDINAL)
        record_refusal(call, (Mismatch){device, "memory", owner, NULL, true}, CUDA_ERROR_INVALID_VALUE);
}

static const WorkCall work_calls[] = {
    {"cuLaunchKernel", on_launch, 10},
    {"cuLaunchCooperativeKernel", on_launch, NONE},
    {"cuLaunchKernelEx", on_configured_launch, NONE},
    {"cuGraphLaunch", on_work, 1},

    {"cuMemAlloc", on_allocation, NONE},
    {"cuMemAllocPitch", on_allocation, NONE},
    {"cuMemAllocManaged", on_allocation, NONE},
    {"cuMemAllocAsync", on_allocation, 2},
    {"cuMemAllocFromPoolAsync", on_allocation, 3},
    {"cuArrayCreate", on_work, NONE},
    {"cuArray3DCreate", on_work, NONE},
    {"cuMemMap", on_mapping, NONE},
    {"cuIpcOpenMemHandle", on_import, NONE},
    {"cuImportExternalMemory", on_import, NONE},
    {"cuGraphicsMapResources", on_import, NONE},
    {"cuCtxEnablePeerAccess", on_peer_access, NONE},

    {"cuMemcpy", on_copy, 1},
    {"cuMemcpyHtoD", on_copy, NONE},
    {"cuMemcpyDtoH", on_copy, 1},
    {"cuMemcpyDtoD", on_copy, 1},
    {"cuMemcpyPeer", on_copy, 2},
    {"cuMemsetD8", on_copy, NONE},
    {"cuMemsetD16", on_copy, NONE},
    {"cuMemsetD32", on_copy, NONE},
    {"cuMemsetD2D8", on_copy, NONE},
    {"cuMemsetD2D16", on_copy, NONE},
    {"cuMemsetD2D32", on_copy, NONE},
    {"cuMemcpy2D", on_copy_of_rows, NONE},
    {"cuMemcpy2DUnaligned", on_copy_of_rows, NONE},

    {"cuStreamCreate", on_creation, NONE},
    {"cuStreamCreateWithPriority", on_creation, NONE},
    {"cuEventCreate", on_creation, NONE},
    {"cuStreamDestroy", on_destruction, NONE},
    {"cuEventDestroy", on_destruction, NONE},
    {"cuEventRecord", on_record, 0},
    {"cuEventRecordWithFlags", on_record, 0},
    {"cuEventElapsedTime", on_timing, 1},
    {"cuPointerGetAttribute", on_pointer_query, NONE},
};

static const char *without(const char *text, const char *prefix) {
    const char *rest = after_prefix(text, prefix);
    return rest ? rest : text;
}

/* Its asynchronous twin, its second version and those for a thread's own stream begin with the same arguments. */
static bool is_form_of(const char *name, const WorkCall *row) {
    const char *ending = after_prefix(name, row->name);
    if (!ending) return false;
    if (row->handler == on_copy || row->handler == on_copy_of_rows) ending = without(ending, "Async");
    return !*without(without(without(ending, "_v2"), "_ptsz"), "_ptds");
}

void *watch_work(const Binding *binding) {
    for (const WorkCall *row = work_calls; row < work_calls + COUNT(work_calls); row++)
        if (is_form_of(binding->name, row)) return intercept((Hook){binding->real, row->handler, row, binding->to});
    return binding->real;
}
