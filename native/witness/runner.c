#include "runner.h"

#include "audit/program.h"
#include "events/event.h"
#include "events/process.h"
#include "kernel.h"
#include "text.h"
#include "touch.h"
#include "work.h"

bool is_suites_runner(char *const *variables) {
    const char *events = variable_in(variables, EVENTS_VARIABLE);
    const char *session = variable_in(variables, SESSION_VARIABLE);
    return events && variable_in(variables, PYTHON_VARIABLE) && !(session && equal(session, events));
}

void publish(const char *name, const char *value) {
    int (*set)(const char *, const char *, int) = address_in(the_libc(), "setenv");
    bool has_locked = lock_environment();
    set(name, value, true);
    unlock_environment(has_locked);
    forget_touches();
    forget_work();
}

void record_runner_text(const char *text, size_t length, bool ends_a_test) {
    Event event;
    if (!event_begin(&event, "runner-text")) return;
    char kept[LONGEST_RUNNER_TEXT + 1];
    size_t start = length > LONGEST_RUNNER_TEXT ? length - LONGEST_RUNNER_TEXT : 0;
    for (size_t n = start; n < length; n++) kept[n - start] = text[n] ? text[n] : ' ';
    kept[length - start] = 0;
    event_number(&event, "parent", system_call(SYS_getppid));
    event_text(&event, "text", kept);
    event_flag(&event, "ends_a_test", ends_a_test);
    event_write(&event);
}
