/* GoogleTest takes the default of each flag from a variable, and the witness answers for some of them. One asks it to
 * stream its results to a socket. No connection is made: the witness takes each line as it is written. */
#include "googletest.h"

#include <fcntl.h>
#include <netinet/in.h>

#include "audit/libraries.h"
#include "events/process.h"
#include "kernel.h"
#include "programs/paths.h"
#include "runner.h"

#define FILTER_VARIABLE "GPU_MATRIX_GTEST_FILTER" /* names a file that holds "WANTED-UNWANTED" */
#define NOTES_VARIABLE "GPU_MATRIX_NOTES"
#define NOWHERE "127.0.0.1:0" /* nothing can listen on that port */
#define SUITE_SCOPE "fixture:"

enum { NO_STREAM = -1, LONGEST_NAME = 4096, MOST_MESSAGES_OF_A_TEST = 4 };

static char **command;
static bool is_wanted;
static bool awaits_stream;
static int stream = NO_STREAM;
static char suite_scope[sizeof SUITE_SCOPE + LONGEST_NAME];
static int messages;

__attribute__((constructor)) static void find_request(UNUSED int count, char **arguments, char **variables) {
    command = arguments;
    is_wanted = is_suites_runner(variables);
}

static bool is_name_look_up(const char *name) { return equal(name, "getaddrinfo"); }

/* A sanitizer that is linked into the program defines the function there. */
bool may_hold_googletest(Library library) {
    if (!is_wanted || is_libc(library)) return false;
    return imports_any(library, is_name_look_up) || definition_in(library, "getaddrinfo");
}

/* Returns the last argument that starts so, which is the one that counts, or NULL. */
static char **last_argument(const char *prefix) {
    char **found = NULL;
    for (char **argument = command; *argument; argument++)
        if (starts_with(*argument, prefix)) found = argument;
    return found;
}

static const char *value_of_flag(const char *prefix, const char *variable) {
    char **argument = last_argument(prefix);
    return argument ? after_prefix(*argument, prefix) : process_variable(variable);
}

/* Copies the text up to a character, and returns the end of the copy. */
static char *copy_until(char *to, const char *text, char end) {
    while (*text && *text != end) *to++ = *text++;
    *to = 0;
    return to;
}

static const char *read_whole(const char *path) {
    long file = system_call(SYS_openat, AT_FDCWD, path, O_RDONLY | O_CLOEXEC);
    if (is_failure(file)) return NULL;
    long size = system_call(SYS_lseek, file, 0, SEEK_END);
    char *text = map_memory((size_t)size + 1);
    bool is_whole = text && system_call(SYS_pread64, file, text, size, 0) == size;
    system_call(SYS_close, file);
    return is_whole ? text : NULL;
}

/* Joins the cell's filter to the user's, and puts it in the place of theirs. Returns NULL if the cell has none. */
static const char *joined_filter(void) {
    static const char flag[] = "--gtest_filter=";
    const char *path = process_variable(FILTER_VARIABLE);
    const char *ours = path ? read_whole(path) : NULL;
    if (!ours) return NULL;
    const char *users = value_of_flag(flag, "GTEST_FILTER");
    if (!users) return ours;
    char *joined = map_memory(sizeof flag + length_of(ours) + length_of(users) + sizeof "-:");
    if (!joined) return NULL;
    char *end = copy_until(joined, flag, 0);
    end = copy_until(end, *ours == '-' ? users : ours, '-');
    end = copy_until(end, after_part(ours, "-") - 1, 0);
    if (contains(users, "-")) copy_until(copy_until(end, ":", 0), after_part(users, "-"), 0);
    char **argument = last_argument(flag);
    if (argument) *argument = joined;
    return after_prefix(joined, flag);
}

/* It would report the tests that it never ran as skipped. */
static const char *without_failing_fast(void) {
    char **argument = last_argument("--gtest_fail_fast");
    if (argument) *argument = "--gtest_fail_fast=0";
    return "0";
}

/* As site/notes.py does. In a folder, GoogleTest gives each report a new name. */
__attribute__((noinline)) static void note_report(void) {
    const char *notes = process_variable(NOTES_VARIABLE);
    const char *output = value_of_flag("--gtest_output=", "GTEST_OUTPUT");
    if (!notes || !output || !*output) return;
    const char *name = after_part(output, ":");
    if (!name) name = equal(output, "json") ? "test_detail.json" : "test_detail.xml";
    char note[sizeof "R" + PATH_MAX] = "R";
    char *path = note + 1;
    if (*name != '/') path_of_descriptor(AT_FDCWD, path);
    name_descriptor(path);
    if (!append_to_path(path, name)) return;
    long file = system_call(SYS_openat, AT_FDCWD, notes, O_WRONLY | O_APPEND | O_CLOEXEC);
    if (is_failure(file)) return;
    system_call(SYS_write, file, note, length_of(note) + 1);
    system_call(SYS_close, file);
}

static const char *answer_to(const char *variable) {
    if (!starts_with(variable, "GTEST_")) return NULL;
    if (value_of_flag("--gtest_stream_result_to=", "GTEST_STREAM_RESULT_TO")) return NULL; /* the user has the stream */
    if (equal(variable, "GTEST_FILTER")) return joined_filter();
    if (equal(variable, "GTEST_FAIL_FAST")) return without_failing_fast();
    if (!equal(variable, "GTEST_STREAM_RESULT_TO")) return NULL;
    note_report();
    awaits_stream = true;
    return NOWHERE;
}

void answer_googletest(Call *call) {
    const char *answer = call->arguments[0] ? answer_to((const char *)call->arguments[0]) : NULL;
    if (!answer) return;
    call->result = (Word)answer;
    call->is_made = true;
}

static void on_connect(Call *call) {
    const struct sockaddr_in *address = (const struct sockaddr_in *)call->arguments[1];
    if (!awaits_stream || !address || address->sin_family != AF_INET || address->sin_port) return;
    awaits_stream = false;
    stream = (int)call->arguments[0];
    call->result = 0;
    call->is_made = true;
}

static void name_running(const char *test, const char *scope) {
    messages = 0;
    publish(TEST_VARIABLE, test);
    publish(SCOPE_VARIABLE, scope);
}

/* What a suite does between its tests, as in SetUpTestSuite, belongs to them all. Not inlined, since any write may
 * come from a signal handler that has a small stack. */
__attribute__((noinline)) static void follow(const char *line, size_t length) {
    const char *suite = after_prefix(line, "event=TestCaseStart&name=");
    const char *test = after_prefix(line, "event=TestStart&name=");
    bool ends_a_test = starts_with(line, "event=TestEnd&");
    if (starts_with(line, "event=TestPartResult&") && ++messages > MOST_MESSAGES_OF_A_TEST) return;
    if (starts_with(line, "event=TestProgramStart")) {
        const char *events = process_variable(EVENTS_VARIABLE);
        if (events) publish(SESSION_VARIABLE, events);
        name_running("", "");
    } else if (suite && length < LONGEST_NAME) {
        copy_until(copy_until(suite_scope, SUITE_SCOPE, 0), suite, '\n');
        name_running("", suite_scope);
    } else if (test && length < LONGEST_NAME) {
        char name[2 * LONGEST_NAME];
        char *end = copy_until(name, suite_scope + length_of(SUITE_SCOPE), 0);
        copy_until(copy_until(end, ".", 0), test, '\n');
        name_running(name, "");
    }
    record_runner_text(line, length < LONGEST_RUNNER_TEXT ? length : LONGEST_RUNNER_TEXT, ends_a_test);
    if (ends_a_test) name_running("", suite_scope);
    if (starts_with(line, "event=TestCaseEnd&")) name_running("", "");
}

/* A test may have closed the stream, and its number may be another file's by now. */
static void on_write(Call *call) {
    static const char *const starts[] = {"event=", "gtest_streaming_protocol_version=", NULL};
    const char *line = (const char *)call->arguments[1];
    size_t length = call->arguments[2];
    if (stream == NO_STREAM || (int)call->arguments[0] != stream || !length) return;
    if (line[length - 1] != '\n' || !starts_with_any(line, starts)) return;
    follow(line, length);
    call->result = length;
    call->is_made = true;
}

bool is_googletest_call(const char *name) { return is_wanted && (equal(name, "write") || equal(name, "connect")); }

void *watch_googletest(const Binding *binding) {
    if (!may_hold_googletest(binding->from)) return binding->real;
    return intercept_binding(binding, equal(binding->name, "write") ? on_write : on_connect);
}
