#include "intercept.h"

#include "events/event.h"
#include "stubs.h"

typedef enum { WRITING, LIVE, RETIRED } State;

static Hook hooks[STUB_COUNT];
static State states[STUB_COUNT];
static size_t stubs_taken; /* goes on counting when the pool is empty */

void *shortcuts[STUB_COUNT];
static bool has_shortcuts;

static size_t stubs_in_use(void) {
    size_t taken = __atomic_load_n(&stubs_taken, __ATOMIC_RELAXED);
    return taken < STUB_COUNT ? taken : STUB_COUNT;
}

size_t unused_stubs(void) { return STUB_COUNT - stubs_in_use(); }

static bool is_live(size_t stub) { return __atomic_load_n(&states[stub], __ATOMIC_ACQUIRE) == LIVE; }

static bool is_same(const Hook *one, const Hook *other) {
    return one->real == other->real && one->handler == other->handler && one->data == other->data &&
           one->library == other->library;
}

/* Returns STUB_COUNT if none is left. Retired stubs come last, because the loader also reports every library as
 * closed when the process exits, while other threads and destructors still call them. */
static size_t take_stub(void) {
    size_t stub = __atomic_fetch_add(&stubs_taken, 1, __ATOMIC_RELAXED);
    if (stub < STUB_COUNT) return stub;
    for (stub = 0; stub < STUB_COUNT; stub++) {
        State expected = RETIRED;
        if (__atomic_compare_exchange_n(&states[stub], &expected, WRITING, false, __ATOMIC_ACQUIRE, __ATOMIC_RELAXED))
            break;
    }
    return stub;
}

static void *address_of(size_t stub) { return stubs + stub * STUB_BYTES; }

void *intercept(Hook hook) {
    if (!hook.real) return NULL;
    size_t in_use = stubs_in_use();
    for (size_t stub = 0; stub < in_use; stub++)
        if (is_live(stub) && is_same(&hooks[stub], &hook)) return address_of(stub);

    size_t stub = take_stub();
    if (stub == STUB_COUNT) {
        report_gap("a process used more functions than gpu-matrix can watch");
        return hook.real;
    }
    hooks[stub] = hook;
    __atomic_store_n(&shortcuts[stub], NULL, __ATOMIC_RELAXED);
    __atomic_store_n(&states[stub], LIVE, __ATOMIC_RELEASE);
    return address_of(stub);
}

void *intercept_binding(const Binding *binding, Handler handler) {
    return intercept((Hook){.real = binding->real, .handler = handler, .library = binding->to});
}

void open_shortcut(const Hook *hook) {
    __atomic_store_n(&has_shortcuts, true, __ATOMIC_SEQ_CST);
    __atomic_store_n(&shortcuts[hook - hooks], hook->real, __ATOMIC_SEQ_CST);
}

void close_shortcuts(void) {
    if (!__atomic_load_n(&has_shortcuts, __ATOMIC_SEQ_CST)) return;
    size_t in_use = stubs_in_use();
    for (size_t stub = 0; stub < in_use; stub++) __atomic_store_n(&shortcuts[stub], NULL, __ATOMIC_RELAXED);
}

void *behind_stubs(void *address) {
    Word offset = (Word)address - (Word)stubs;
    if (offset >= stubs_in_use() * STUB_BYTES) return address;
    return behind_stubs(hooks[offset / STUB_BYTES].real);
}

void retire_hooks(Library library) {
    size_t in_use = stubs_in_use();
    for (size_t stub = 0; stub < in_use; stub++)
        if (is_live(stub) && hooks[stub].library == library) __atomic_store_n(&states[stub], RETIRED, __ATOMIC_RELEASE);
}

Word make_call(Call *call) {
    Word (*real)(Word, Word, Word, Word, Word, Word) = call->hook->real;
    const Word *words = call->arguments;
    call->result = real(words[0], words[1], words[2], words[3], words[4], words[5]);
    call->is_made = true;
    return call->result;
}

Word argument_at(const Call *call, int position) {
    if (position < REGISTER_ARGUMENTS) return call->arguments[position];
    return call->arguments[STACKED / sizeof(Word) + (size_t)(position - REGISTER_ARGUMENTS)];
}

void *run_handler(size_t stub, Word *registers, const void *caller) {
    Call call = {.hook = &hooks[stub], .caller = caller, .arguments = registers};
    call.hook->handler(&call);
    if (!call.is_made) return call.hook->real;
    registers[0] = call.result;
    return NULL;
}
