/* Watches libc's ways to start a program, and gives the child back what its environment has lost of our layers.
 * Otherwise it would go unwatched, and on a simulated host it would find no driver. The mask is never put back: a
 * child that loses it is one of the faults to be found.
 *
 * A handler may run after vfork, so it allocates on the stack only.
 *
 * Our folders go just ahead of the system's, so that a suite's own mocks still win. A launcher that restarts itself
 * until a variable is exactly its own gets its way after eight tries, and is then unchecked. So is a process that
 * clears its environment and calls system or popen, or starts a program where the witness cannot be read. */
#include <stdarg.h>
#include <sys/types.h>

#include "audit/program.h"
#include "events/event.h"
#include "events/process.h"
#include "inheritance.h"
#include "kernel.h"
#include "programs/paths.h"
#include "programs/unwatched.h"
#include "text.h"
#include "watchers.h"

#define SMI "nvidia-smi"

enum { NOT_AN_ARGUMENT = -1, ARGUMENTS_IN_CALL = 6 };

/* How a function finds its program. A descriptor is the first argument. */
typedef enum { BY_PATH, BY_SEARCH, BY_DESCRIPTOR } Finding;

typedef struct {
    const char *name;
    Handler handler;
    Finding finding;
    int program;                  /* which argument names the program */
    int environment;              /* which one is the child's environment. Its command comes just before */
    const char *with_environment; /* for a function that takes none: its twin that does */
} Starter;

static const Starter *starter_of(const Call *call) { return call->hook->data; }

/* A process may have emptied its own environment for the child's sake, as `env -i` does. */
static bool begin_event_of_start(Event *event, const char *name) {
    if (!event_begin(event, name)) return false;
    if (!process_variable(TEST_VARIABLE)) event_text(event, "test", inherited_value(TEST_VARIABLE));
    if (!process_variable(SCOPE_VARIABLE)) event_text(event, "scope", inherited_value(SCOPE_VARIABLE));
    return true;
}

static void record_mending(void) {
    Event event;
    if (begin_event_of_start(&event, "mended")) event_finish(&event);
}

static void record_unwatched(const Unwatched *found, long child) {
    Event event;
    if (begin_event_of_start(&event, "unwatched")) finish_unwatched(&event, found, child);
}

static bool starts_unwatched(const Call *call, Unwatched *found) {
    const Starter *starter = starter_of(call);
    Program program = {
        .name = starter->program == NOT_AN_ARGUMENT ? "" : (const char *)call->arguments[starter->program],
        .is_searched_for = starter->finding == BY_SEARCH,
        .command = (char *const *)call->arguments[starter->environment - 1],
    };
    if (starter->finding == BY_DESCRIPTOR && program.name && *program.name != '/') {
        path_of_descriptor((int)call->arguments[0], found->path);
        if (*program.name) name_descriptor(found->path);
        if (!append_to_path(found->path, program.name)) return false;
        program.name = found->path;
    }
    return is_unwatched(program, found);
}

/* Not inlined, so that the path is off the stack before the environment is mended there. */
__attribute__((noinline)) static void before_exec(const Call *call) {
    Unwatched found;
    if (starts_unwatched(call, &found)) record_unwatched(&found, 0);
}

__attribute__((noinline)) static void after_spawn(const Call *call, long child) {
    Unwatched found;
    if ((int)call->result == 0 && starts_unwatched(call, &found)) record_unwatched(&found, child);
}

static void call_with(Call *call, int position, Environment child, void *function) {
    record_mending();
    Room room = room_to_mend(child);
    char *variables[room.variables];
    char text[room.bytes];
    mend(child, variables, text);
    call->arguments[position] = (Word)variables;
    Call mended = {.hook = &(Hook){.real = function}, .arguments = call->arguments};
    call->result = make_call(&mended);
    call->is_made = true;
}

static bool is_systems_smi(const char *program) {
    if (equal(program, SMI)) return misses_our_programs(process_variable("PATH"));
    return equal(program, "/usr/bin/" SMI) || equal(program, "/bin/" SMI);
}

/* The parent looks for the program, so the child's PATH comes too late for this one. */
static void redirect_smi(Call *call) {
    int position = starter_of(call)->program;
    if (position == NOT_AN_ARGUMENT) return;
    const char *program = (const char *)call->arguments[position];
    if (!program || !is_systems_smi(program)) return;
    const char *ours = inherited_value(SMI_VARIABLE);
    if (ours) call->arguments[position] = (Word)ours;
}

/* The loader ignores LD_AUDIT if a program's real and effective users differ, or if it cannot read the library. */
static void check_witness_loads(Environment child) {
    if (!keeps_anything(child)) return;
    long user = system_call(SYS_geteuid);
    bool is_another_user = (Word)user != auxiliary_value(AT_EUID);
    bool is_readable = can_read_witness(child);
    if (is_another_user && (!is_readable || user != system_call(SYS_getuid)))
        report_gap("a program was started as another user, who cannot load gpu-matrix's library");
    else if (!is_readable) report_gap("a program was started in a chroot or sandbox without gpu-matrix");
}

static void before_start(Call *call, Environment child) {
    check_witness_loads(child);
    redirect_smi(call);
}

/* A program that restarts itself until a variable is just as it set it would otherwise never stop. */
static bool should_mend(Environment child) {
    if (!needs_mending(child)) return false;
    if (!is_mending_in_vain()) return true;
    report_gap("a program restarted itself until its environment lacked something of ours");
    return false;
}

static void on_given_environment(Call *call) {
    int position = starter_of(call)->environment;
    Environment child = (Environment)call->arguments[position];
    before_start(call, child);
    before_exec(call);
    if (should_mend(child)) call_with(call, position, child, call->hook->real);
}

static void spawn(Call *call) {
    int position = starter_of(call)->environment;
    Environment child = (Environment)call->arguments[position];
    before_start(call, child);
    if (should_mend(child)) call_with(call, position, child, call->hook->real);
    else make_call(call);
}

/* The caller need not ask for the child's id. */
static void on_spawn(Call *call) {
    pid_t unasked = 0;
    if (!call->arguments[0]) call->arguments[0] = (Word)&unasked;
    spawn(call);
    after_spawn(call, *(pid_t *)call->arguments[0]);
}

/* The caller gets a descriptor in place of an id. */
static void on_pidfd_spawn(Call *call) {
    spawn(call);
    after_spawn(call, 0);
}

static void on_own_environment(Call *call) {
    const Starter *starter = starter_of(call);
    Environment child = *process_environment;
    before_start(call, child);
    before_exec(call);
    if (should_mend(child))
        call_with(call, starter->environment, child, address_in(call->hook->library, starter->with_environment));
}

/* These read the environment inside libc, where it cannot be changed for one call without a race. If the witness
 * reaches their shell, it mends the environment there. */
static void on_shell_command(Call *call) {
    Environment child = *process_environment;
    before_start(call, child);
    if (keeps_anything(child) && (is_filtered(child) || !process_variable("LD_AUDIT")))
        report_gap("a program cleared its own environment, then started another with system or popen");
}

static const Starter starters[] = {
    {"execve", on_given_environment, BY_PATH, 0, 2, NULL},
    {"execvpe", on_given_environment, BY_SEARCH, 0, 2, NULL},
    {"execveat", on_given_environment, BY_DESCRIPTOR, 1, 3, NULL},
    {"fexecve", on_given_environment, BY_DESCRIPTOR, NOT_AN_ARGUMENT, 2, NULL},
    {"posix_spawn", on_spawn, BY_PATH, 1, 5, NULL},
    {"posix_spawnp", on_spawn, BY_SEARCH, 1, 5, NULL},
    {"pidfd_spawn", on_pidfd_spawn, BY_PATH, 1, 5, NULL},
    {"pidfd_spawnp", on_pidfd_spawn, BY_SEARCH, 1, 5, NULL},
    {"execv", on_own_environment, BY_PATH, 0, 2, "execve"},
    {"execvp", on_own_environment, BY_SEARCH, 0, 2, "execvpe"},
    {"system", on_shell_command, BY_PATH, NOT_AN_ARGUMENT, NOT_AN_ARGUMENT, NULL},
    {"popen", on_shell_command, BY_PATH, NOT_AN_ARGUMENT, NOT_AN_ARGUMENT, NULL},
};

static const Starter *starter_named(const char *name) {
    for (size_t n = 0; n < COUNT(starters); n++)
        if (equal(name, starters[n].name)) return &starters[n];
    return NULL;
}

/* A handler sees six arguments, and execl's list can be longer. So execl, execlp and execle are replaced outright, and
 * do as libc's do: they put the list in an array and call their twin. */
static size_t count_listed(const char *first, va_list rest) {
    va_list copy;
    va_copy(copy, rest);
    size_t count = 0;
    for (const char *argument = first; argument; argument = va_arg(copy, const char *)) count++;
    va_end(copy);
    return count;
}

static int start_listed(const char *twin, const char *program, const char *first, va_list rest, bool has_environment) {
    size_t count = count_listed(first, rest);
    const char *command[count + 1];
    command[0] = first;
    for (size_t n = 1; n <= count; n++) command[n] = va_arg(rest, const char *);
    Environment child = has_environment ? va_arg(rest, Environment) : *process_environment;

    Hook hook = {.real = address_in(the_libc(), twin), .data = starter_named(twin)};
    Word arguments[ARGUMENTS_IN_CALL] = {(Word)program, (Word)command, (Word)child};
    Call call = {.hook = &hook, .arguments = arguments};
    on_given_environment(&call);
    return (int)(call.is_made ? call.result : make_call(&call));
}

#define LISTED_STARTER(name, twin, has_environment)                             \
    static int name(const char *program, const char *first, ...) {              \
        va_list rest;                                                           \
        va_start(rest, first);                                                  \
        int result = start_listed(twin, program, first, rest, has_environment); \
        va_end(rest);                                                           \
        return result;                                                          \
    }
LISTED_STARTER(our_execl, "execve", false)
LISTED_STARTER(our_execlp, "execvpe", false)
LISTED_STARTER(our_execle, "execve", true)

static void *replacement_of(const char *name) {
    if (equal(name, "execl")) return our_execl;
    if (equal(name, "execlp")) return our_execlp;
    return equal(name, "execle") ? our_execle : NULL;
}

bool starts_a_program(const char *name) { return starter_named(name) || replacement_of(name); }

void *watch_children(const Binding *binding) {
    const Starter *starter = starter_named(binding->name);
    if (starter) return intercept((Hook){binding->real, starter->handler, starter, binding->to});
    /* The libc of a dlmopen has an environment of its own, and can be unloaded. */
    if (binding->to != the_libc()) return binding->real;
    return replacement_of(binding->name);
}
