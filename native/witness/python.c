/* Taking the GIL inside a driver call could deadlock a program that holds a lock of its own.
 *
 * On the main thread a pending call serves. It needs no GIL, and the interpreter runs it as soon as the native call
 * returns, with the calling frames still in place. Another thread's stack is read only if it holds the GIL already, or
 * was called straight from ctypes or cffi, which hold no lock and are about to take the GIL themselves. */
#include "python.h"

#include "audit/program.h"
#include "events/process.h"
#include "native_stack.h"
#include "text.h"

/* Only the innermost frames are kept. A finding names the innermost line of the user's own. */
enum { MOST_FRAMES = 64 };

typedef void *Object;

static struct {
    int (*is_initialized)(void);
    int (*add_pending_call)(int (*)(void *), void *);
    Object (*current_frame)(void);
    Object (*frame_code)(Object);
    Object (*frame_back)(Object);
    int (*frame_line)(Object);
    Object (*attribute)(Object, const char *);
    Object (*encode_path)(Object);
    const char *(*bytes_text)(Object);
    void (*keep)(Object);
    void (*drop)(Object);
    void (*clear_error)(void);
} python;

/* What other threads need too. Python 3.9 lacks some of it. */
static struct {
    void *(*own_state)(void);
    void *(*running_state)(void);
    void *(*newest_interpreter)(void);
    void *(*main_interpreter)(void);
    int (*take_gil)(void);
    void (*release_gil)(int);
    int (*stop_collector)(void);
    int (*start_collector)(void);
    Object (*error)(void);
    Object (*import)(const char *);
    Object (*call_method)(Object, const char *, const char *format, ...);
    int (*is_true)(Object);
} threads;

typedef struct {
    const char *name;
    void *member;
} Function;

static const Function python_functions[] = {
    {"Py_IsInitialized", &python.is_initialized},
    {"Py_AddPendingCall", &python.add_pending_call},
    {"PyEval_GetFrame", &python.current_frame},
    {"PyFrame_GetCode", &python.frame_code},
    {"PyFrame_GetBack", &python.frame_back},
    {"PyFrame_GetLineNumber", &python.frame_line},
    {"PyObject_GetAttrString", &python.attribute},
    {"PyUnicode_EncodeFSDefault", &python.encode_path},
    {"PyBytes_AsString", &python.bytes_text},
    {"Py_IncRef", &python.keep},
    {"Py_DecRef", &python.drop},
    {"PyErr_Clear", &python.clear_error},
};

static const Function thread_functions[] = {
    {"PyGILState_GetThisThreadState", &threads.own_state},
    {"PyInterpreterState_Head", &threads.newest_interpreter},
    {"PyInterpreterState_Main", &threads.main_interpreter},
    {"PyGILState_Ensure", &threads.take_gil},
    {"PyGILState_Release", &threads.release_gil},
    {"PyGC_Disable", &threads.stop_collector},
    {"PyGC_Enable", &threads.start_collector},
    {"PyErr_Occurred", &threads.error},
    {"PyImport_ImportModule", &threads.import},
    {"PyObject_CallMethod", &threads.call_method},
    {"PyObject_IsTrue", &threads.is_true},
};

static Library interpreter;
static bool has_thread_functions;
static bool is_pending; /* used on the main thread alone */

static bool find_all(Library library, const Function *functions, size_t count) {
    for (size_t n = 0; n < count; n++) {
        void *address = address_in(library, functions[n].name);
        if (!address) return false;
        __builtin_memcpy(functions[n].member, &address, sizeof address);
    }
    return true;
}

void notice_python(Library library) {
    if (interpreter || !find_all(library, python_functions, COUNT(python_functions))) return;
    threads.running_state = address_in(library, "PyThreadState_GetUnchecked"); /* so named since Python 3.13 */
    if (!threads.running_state) threads.running_state = address_in(library, "_PyThreadState_UncheckedGet");
    has_thread_functions = threads.running_state && find_all(library, thread_functions, COUNT(thread_functions));
    __atomic_store_n(&interpreter, library, __ATOMIC_RELEASE);
}

bool is_interpreter(Library library) { return library == __atomic_load_n(&interpreter, __ATOMIC_ACQUIRE); }

bool is_python(void) { return __atomic_load_n(&interpreter, __ATOMIC_ACQUIRE) != NULL; }

void forget_python(Library library) {
    if (interpreter == library) __atomic_store_n(&interpreter, NULL, __ATOMIC_RELEASE);
}

/* Returns false for a frame that is left out, as the import machinery's are. */
static bool add_frame(Event *event, Object frame) {
    Object code = python.frame_code(frame);
    Object name = python.attribute(code, "co_filename");
    Object path = name ? python.encode_path(name) : NULL;
    if (!path) python.clear_error();
    bool is_wanted = path && !starts_with(python.bytes_text(path), "<frozen");
    if (is_wanted) event_pair(event, python.bytes_text(path), python.frame_line(frame));
    python.drop(path);
    python.drop(name);
    python.drop(code);
    return is_wanted;
}

static void record_stack(void) {
    Event event;
    if (!event_begin(&event, "stack")) return;
    if (!on_main_thread()) event_number(&event, "thread", thread_id());
    size_t before_frames = event.used;
    event_begin_pairs(&event, "frames");
    Object frame = python.current_frame();
    python.keep(frame);
    for (int depth = 0; frame && depth < MOST_FRAMES;) {
        if (add_frame(&event, frame)) depth++;
        Object caller = python.frame_back(frame);
        python.drop(frame);
        frame = caller;
    }
    python.drop(frame);
    event_end_pairs(&event);
    event_abridge(&event, before_frames);
    event_write(&event);
}

static int run_pending_call(UNUSED void *argument) {
    is_pending = false;
    record_stack();
    return 0;
}

static bool is_foreign_function_interface(const void *code) {
    static const char *const prefixes[] = {"libffi", "_ctypes.", "_cffi_backend.", NULL};
    const char *path = path_of_code(code);
    return path && starts_with_any(file_name(path), prefixes);
}

/* PyGILState_Ensure knows only the main interpreter. */
bool is_thread_of_python(void) {
    return has_thread_functions && threads.own_state() && threads.newest_interpreter() == threads.main_interpreter();
}

static bool can_read_thread(const Call *call) {
    if (!is_thread_of_python()) return false;
    return threads.running_state() == threads.own_state() || is_foreign_function_interface(call->caller);
}

/* A collection could run the program's finalisers in the middle of its call. */
static void record_stack_of_thread(void) {
    int held = threads.take_gil();
    bool was_collecting = threads.stop_collector();
    if (!threads.error()) record_stack();
    if (was_collecting) threads.start_collector();
    threads.release_gil(held);
}

/* Around a call on a file, the interpreter lets go of the GIL and is about to take it again. */
static bool is_called_by_interpreter(const Call *call) {
    if (!is_python() || !python.is_initialized() || !is_thread_of_python()) return false;
    const char *path = path_of_code(call->caller);
    return path && path == path_of_code(python.is_initialized);
}

bool is_python_seeking_gpus(const Call *call) {
    if (!is_called_by_interpreter(call)) return false;
    int held = threads.take_gil();
    Object module = threads.import("_gpu_matrix.device_listings");
    Object answer = module ? threads.call_method(module, "seeks_gpus", NULL) : NULL;
    bool is_seeking = answer && threads.is_true(answer);
    python.clear_error();
    python.drop(answer);
    python.drop(module);
    threads.release_gil(held);
    return is_seeking;
}

static void finish(Event *event, const Call *call, AddCallers add_native_stack) {
    if (!event_is_new(event)) return;
    bool is_running = is_python() && python.is_initialized();
    if (!is_running) add_native_stack(event, call);
    bool is_main = on_main_thread();
    bool reads_thread = is_running && !is_main && can_read_thread(call);
    if (reads_thread) event_number(event, "thread", thread_id());
    event_write(event);
    if (reads_thread) record_stack_of_thread();
    if (is_running && is_main && !is_pending) is_pending = python.add_pending_call(run_pending_call, NULL) == 0;
}

void finish_with_stack(Event *event, const Call *call) { finish(event, call, add_callers); }

void finish_with_stack_of_libc_call(Event *event, const Call *call) { finish(event, call, add_caller); }

/* A call that fails raises an exception, and a pending call would run only after that had unwound the stack. */
static void finish_with_stack_at_once(Event *event, const Call *call, bool is_safe, AddCallers add_native_stack) {
    if (!is_safe) {
        finish(event, call, add_native_stack);
    } else if (event_is_new(event)) {
        if (!on_main_thread()) event_number(event, "thread", thread_id());
        event_write(event);
        record_stack_of_thread();
    }
}

void finish_with_stack_of_file_call(Event *event, const Call *call) {
    finish_with_stack_at_once(event, call, is_called_by_interpreter(call), add_caller);
}

void finish_with_stack_of_failing_call(Event *event, const Call *call) {
    finish_with_stack_at_once(event, call, is_python() && python.is_initialized() && can_read_thread(call),
                              add_callers);
}
