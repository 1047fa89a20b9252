/* Reads and changes of the environment. */
#include "ctest.h"
#include "events/process.h"
#include "googletest.h"
#include "inheritance.h"
#include "python.h"
#include "text.h"
#include "touch.h"
#include "watchers.h"
#include "work.h"

/* Only the last write tells whether a mask was put back, so each is numbered and none is dropped as a repeat. Past
 * this many, a loop could fill the disk. A mask may then look changed, which costs its later readers a second run. */
enum { MOST_REPEATED_WRITES = 10000 };

/* Takes a name, or putenv's NAME=VALUE. */
static bool names(const char *argument, const char *variable) {
    const char *rest = argument ? after_prefix(argument, variable) : NULL;
    return rest && (!*rest || *rest == '=');
}

/* An event reads the environment, perhaps on a thread of its own, and a change can free the list that it is reading.
 * So the two take turns. */
static void change(Call *call, bool changes_mask) {
    bool has_locked = lock_environment();
    bool has_changed = (int)make_call(call) == 0;
    unlock_environment(has_locked);
    forget_touches();
    forget_work();
    if (!has_changed || !changes_mask) return;
    Event event;
    if (!event_begin(&event, "mask-write")) return;
    static unsigned long writes;
    unsigned long number = __atomic_add_fetch(&writes, 1, __ATOMIC_RELAXED);
    if (number <= MOST_REPEATED_WRITES) event_number(&event, "number", (long)number);
    finish_with_stack_of_libc_call(&event, call);
}

static void on_change(Call *call) { change(call, names((const char *)call->arguments[0], MASK_VARIABLE)); }

/* Tests often clear os.environ. That is a copy, so they do not see what stays behind in libc's list, as C would. The
 * test's name was added last, so it is removed when the clearing has become plain. */
static void on_removal_by_python(Call *call) {
    if (names((const char *)call->arguments[0], TEST_VARIABLE) && is_filtered(*process_environment)) {
        call->is_made = true;
        return;
    }
    on_change(call);
    bool has_locked = lock_environment();
    keep_for_libraries(address_in(call->hook->library, "putenv"));
    unlock_environment(has_locked);
}

/* This drops the mask, and the name of the test too. So it is noted beforehand. */
static void on_clear(Call *call) {
    note_touch(TOUCH_MASK);
    change(call, process_variable(MASK_VARIABLE) != NULL);
}

/* A program that a test started is that test's alone. Any other may keep what it reads for later tests. */
static bool was_started_by_a_test;

__attribute__((constructor)) static void find_test(UNUSED int count, UNUSED char **arguments, char **variables) {
    was_started_by_a_test = variable_in(variables, TEST_VARIABLE) != NULL;
}

static void on_read(Call *call) {
    static const char *const of_schedulers[] = {"SLURM_JOB_GPUS", "SLURM_STEP_GPUS", "NVIDIA_VISIBLE_DEVICES", NULL};
    const char *name = (const char *)call->arguments[0];
    if (names(name, MASK_VARIABLE)) note_touch(was_started_by_a_test ? TOUCH_MASK : TOUCH_SHARED_MASK);
    if (name && equals_any(name, of_schedulers)) note_touch(TOUCH_SCHEDULER);
}

static void on_read_by_googletest(Call *call) {
    on_read(call);
    answer_googletest(call);
}

/* CTest removes every variable and puts it back, each time that it starts a test. */
void *watch_environment_change(const Binding *binding) {
    if (is_suites_ctest()) return binding->real;
    if (equal(binding->name, "clearenv")) return intercept_binding(binding, on_clear);
    if (equal(binding->name, "unsetenv") && is_interpreter(binding->from))
        return intercept_binding(binding, on_removal_by_python);
    return intercept_binding(binding, on_change);
}

void *watch_environment_read(const Binding *binding) {
    if (reads_mask_for_cuda(binding->from)) return binding->real;
    if (may_hold_googletest(binding->from)) return intercept_binding(binding, on_read_by_googletest);
    return is_learning() ? intercept_binding(binding, on_read) : binding->real;
}
