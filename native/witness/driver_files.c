/* Watches libc's calls on files for the kernel driver's own list of GPUs, which no mask changes and no stand-in shows.
 * These calls are hot, so a path without "nvidia" in it costs one pass over its text and no system call.
 *
 * A listing of /dev counts only if the command line, or the Python code that lists it, has a pattern such as
 * nvidia* at hand. `ls /dev | grep nvidia` and a C program's own filter look like any other listing. */
#include <fcntl.h>

#include "audit/libraries.h"
#include "audit/program.h"
#include "events/process.h"
#include "programs/paths.h"
#include "python.h"
#include "scripts.h"
#include "text.h"
#include "touch.h"
#include "watchers.h"

#define ALL_NODES "/dev/nvidia*"

enum { NO_FOLDER = -1, UNMAPPED_BYTES = 4096 };

typedef enum { OPENS_DESCRIPTOR, OPENS_STREAM, OPENS_FOLDER, SCANS_FOLDER, ENTERS_FOLDER, TESTS } Action;

typedef struct {
    const char *name; /* its twin for large files, with "64" in the name, is meant too */
    Action action;
    int folder; /* which argument is the folder that a relative path starts from */
    int path;
} FileCall;

/* Fortified code calls the forms that end in _2. Code built before glibc 2.33 calls those with an x. */
static const FileCall file_calls[] = {
    {"open", OPENS_DESCRIPTOR, NO_FOLDER, 0},
    {"__open_2", OPENS_DESCRIPTOR, NO_FOLDER, 0},
    {"openat", OPENS_DESCRIPTOR, 0, 1},
    {"__openat_2", OPENS_DESCRIPTOR, 0, 1},
    {"fopen", OPENS_STREAM, NO_FOLDER, 0},
    {"freopen", OPENS_STREAM, NO_FOLDER, 0},
    {"opendir", OPENS_FOLDER, NO_FOLDER, 0},
    {"scandir", SCANS_FOLDER, NO_FOLDER, 0},
    {"scandirat", SCANS_FOLDER, 0, 1},
    {"glob", TESTS, NO_FOLDER, 0},
    {"chdir", ENTERS_FOLDER, NO_FOLDER, 0},
    {"access", TESTS, NO_FOLDER, 0},
    {"eaccess", TESTS, NO_FOLDER, 0},
    {"euidaccess", TESTS, NO_FOLDER, 0},
    {"faccessat", TESTS, 0, 1},
    {"stat", TESTS, NO_FOLDER, 0},
    {"lstat", TESTS, NO_FOLDER, 0},
    {"fstatat", TESTS, 0, 1},
    {"statx", TESTS, 0, 1},
    {"__xstat", TESTS, NO_FOLDER, 1},
    {"__lxstat", TESTS, NO_FOLDER, 1},
    {"__fxstatat", TESTS, 1, 2},
};

static bool is_form_of(const char *name, const char *plain) {
    for (; *plain && *name == *plain; plain++) name++;
    return equal(name, plain) || (starts_with(name, "64") && equal(after_prefix(name, "64"), plain));
}

static const FileCall *file_call_named(const char *name) {
    for (size_t n = 0; n < COUNT(file_calls); n++)
        if (*name == *file_calls[n].name && is_form_of(name, file_calls[n].name)) return &file_calls[n];
    return NULL;
}

static bool starts_with_wildcard(const char *text) { return *text == '*' || *text == '?' || *text == '['; }

/* Files such as /dev/nvidiactl and /proc/driver/nvidia/version are the same whichever GPUs there are. A shell passes a
 * pattern on as it is when nothing matches. */
static bool tells_of_gpus(const char *path) {
    const char *node = after_prefix(path, "/dev/nvidia");
    if (node) return (*node >= '0' && *node <= '9') || starts_with_wildcard(node);
    const char *rest = after_prefix(path, "/proc/driver/nvidia");
    if (!rest) return false;
    if (*rest == '/') rest++;
    return starts_with(rest, "gpu") || starts_with(rest, "capabilities/gpu") || starts_with_wildcard(rest);
}

/* As in `find /dev -name 'nvidia*'` and `sh -c 'echo /dev/nvidia?'`. */
static bool has_pattern_in_command;

__attribute__((constructor)) static void read_command(int count, char **arguments) {
    for (int n = 1; n < count; n++)
        for (const char *rest = arguments[n]; (rest = after_part(rest, "nvidia"));)
            if (starts_with_wildcard(rest)) has_pattern_in_command = true;
}

static bool has_succeeded(Action action, Word result) {
    if (action == OPENS_STREAM || action == OPENS_FOLDER) return result != 0;
    return action == TESTS ? (int)result == 0 : (int)result >= 0;
}

/* Reading a Python stack can change errno. */
static void make_and_record(Call *call, const char *path, bool opens) {
    const FileCall *file_call = call->hook->data;
    bool succeeded = has_succeeded(file_call->action, make_call(call));
    int *(*find_errno)(void) = address_in(the_libc(), "__errno_location");
    int error = *find_errno();
    Event event;
    if (!event_begin(&event, "driver-file")) return;
    event_text(&event, "path", path);
    event_flag(&event, "succeeded", succeeded);
    event_flag(&event, "opened", opens);
    bool may_follow_vfork = file_call->action == ENTERS_FOLDER; /* as for subprocess's `cwd` */
    if (may_follow_vfork) event_finish(&event);
    else finish_with_stack_of_file_call(&event, call);
    *find_errno() = error;
}

/* Not inlined, so that other calls need no room on the stack for a path. */
__attribute__((noinline)) static void on_likely_path(Call *call, const char *given) {
    const FileCall *file_call = call->hook->data;
    char path[PATH_MAX];
    path[0] = 0;
    if (*given != '/') {
        path_of_descriptor(file_call->folder == NO_FOLDER ? AT_FDCWD : (int)call->arguments[file_call->folder], path);
        name_descriptor(path);
    }
    if (!append_to_path(path, given)) return;
    normalise_path(path);
    bool opens = file_call->action == OPENS_DESCRIPTOR || file_call->action == OPENS_STREAM;
    if (tells_of_gpus(path)) make_and_record(call, path, opens);
}

/* Most listings of /dev are for terminals or disks, so there must be a sign that this one is for GPUs. */
static void on_all_devices(Call *call) {
    Action action = ((const FileCall *)call->hook->data)->action;
    if (action == TESTS || action == ENTERS_FOLDER) return;
    if (has_pattern_in_command || (action == OPENS_FOLDER && is_python_seeking_gpus(call)))
        make_and_record(call, ALL_NODES, false);
}

/* The kernel answers a path such as NULL or -1 with EFAULT, and some programs try that. */
static bool is_address(Word word) { return word >= UNMAPPED_BYTES && word < (Word)-UNMAPPED_BYTES; }

/* The program's own descriptor is searched, since to close another would drop its locks on the file. */
static void on_possible_script(Call *call) {
    Action action = ((const FileCall *)call->hook->data)->action;
    if ((action != OPENS_DESCRIPTOR && action != OPENS_STREAM) || !may_open_a_script()) return;
    Word result = call->is_made ? call->result : make_call(call);
    if (!has_succeeded(action, result)) return;
    int (*descriptor_of)(void *stream) = address_in(the_libc(), "fileno");
    search_script(action == OPENS_STREAM ? descriptor_of((void *)result) : (int)result);
}

static void on_file_call(Call *call) {
    Word argument = call->arguments[((const FileCall *)call->hook->data)->path];
    if (!is_address(argument)) return;
    const char *path = (const char *)argument;
    if (contains(path, "nvidia")) on_likely_path(call, path);
    else if (equal(path, "/dev") || equal(path, "/dev/")) on_all_devices(call);
    else if (starts_with(path, "/proc/") && contains(path, "/environ")) note_touch(TOUCH_ENVIRON);
    on_possible_script(call);
}

static bool is_nvidias_program(void) {
    static const char *const names[] = {
        "nvidia-smi", "nvidia-modprobe", "nvidia-debugdump", "nvidia-cuda-mps-", "nvidia-container-", NULL,
    };
    return *process_name && starts_with_any(*process_name, names);
}

/* hwloc, of which MPI's libraries often have a copy, lists the GPUs to leave their memory out of its NUMA nodes. */
static bool maps_the_machine(Library library) {
    static const char *const prefixes[] = {"libhwloc", "libopen-pal", "libtbbbind", NULL};
    return starts_with_any(file_name(library->l_name), prefixes) || is_transport(library);
}

bool takes_a_path(const char *name) { return file_call_named(name) != NULL; }

/* A library that wraps the function is watched from above, since below it the driver's calls look like its own. */
void *watch_driver_files(const Binding *binding) {
    Library from = binding->from;
    if (is_nvidias(from) || is_stand_in(from) || maps_the_machine(from) || is_nvidias_program()) return binding->real;
    if (wraps_file_calls(from) && definition_in(from, binding->name)) return binding->real;
    return intercept((Hook){binding->real, on_file_call, file_call_named(binding->name), binding->to});
}
