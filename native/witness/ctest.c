/* A CTest that starts is first handed to site/ctest_selector.py. That chooses its tests, gives it a log, and starts it
 * again in the same process. CTest flushes each message to its log, and names a test there just before it starts it
 * (measured), with -j and --quiet too. */
#include "ctest.h"

#include <sys/uio.h>

#include "events/process.h"
#include "kernel.h"
#include "programs/paths.h"
#include "runner.h"
#include "text.h"
#include "valgrind.h"

#define RECEIPT_VARIABLE "GPU_MATRIX_CTEST" /* the id of the process that has been handed over */

enum { NO_LOG = -1, LONGEST_START_LINE = 4096 };

static const char SELECT[] = "import os, sys, types\n"
                             "package = sys.modules['_gpu_matrix'] = types.ModuleType('_gpu_matrix')\n"
                             "package.__path__ = [os.path.dirname(os.environ['GPU_MATRIX_SITE'])]\n"
                             "from _gpu_matrix.ctest_selector import main\n"
                             "main(sys.argv[1], sys.argv[2], sys.argv[3:])\n";

static bool has_its_name;
static bool is_followed;
static int log_file = NO_LOG;

static void hand_over(int count, char **arguments, char **variables) {
    char path[PATH_MAX];
    copy_path(path, "/proc/self/exe");
    name_descriptor(path);
    const char *locale = variable_in(variables, "LC_CTYPE");
    const char *start[] = {
        variable_in(variables, PYTHON_VARIABLE), "-I", "-S", "-c", SELECT, path, locale ? locale : ""};
    const char *command[COUNT(start) + count + 1];
    for (size_t n = 0; n < COUNT(start); n++) command[n] = start[n];
    for (int n = 0; n <= count; n++) command[COUNT(start) + n] = arguments[n];
    system_call(SYS_execve, command[0], command, variables);
}

__attribute__((constructor)) static void notice_ctest(int count, char **arguments, char **variables) {
    static const char *const names[] = {"ctest", "ctest3", NULL};
    has_its_name = count && equals_any(file_name(arguments[0]), names);
    if (!has_its_name) return;
    const char *receipt = variable_in(variables, RECEIPT_VARIABLE);
    if (receipt && (long)parse_number(receipt) == process_id()) is_followed = !is_suites_runner(variables);
    else if (is_suites_runner(variables) && !is_under_valgrind()) hand_over(count, arguments, variables);
}

bool is_ctest(void) { return has_its_name; }

bool is_suites_ctest(void) { return is_followed; }

static const char *after_any(const char *text, char first, char last) {
    while (*text >= first && *text <= last) text++;
    return text;
}

/* Takes "  Start  12: NAME\n", which under --repeat may end with " (run 2/3)", and returns "12: NAME". The number tells
 * apart two tests of one name. Returns NULL for any other line. */
static const char *label_in(char *line) {
    const char *start = after_prefix(after_any(line, ' ', ' '), "Start ");
    if (!start) return NULL;
    const char *label = after_any(start, ' ', ' ');
    char *name = (char *)after_prefix(after_any(label, '0', '9'), ": ");
    for (char *at = name; at && *at; at++) {
        const char *run = after_prefix(at, " (run ");
        if (equal(at, "\n") || (run && equal(after_any(run, '/', '9'), ")\n"))) {
            *at = 0;
            return label;
        }
    }
    return NULL;
}

static void hear(int file, const char *text, size_t length) {
    if (log_file != NO_LOG && file != log_file) return;
    char line[LONGEST_START_LINE];
    size_t kept = length < sizeof line ? length : sizeof line - 1;
    for (size_t n = 0; n < kept; n++) line[n] = text[n];
    line[kept] = 0;
    const char *label = label_in(line);
    if (label) {
        log_file = file;
        publish(TEST_VARIABLE, label);
    }
    bool is_verbose_output = *line != ':' && starts_with(after_any(line, '0', '9'), ": ");
    if (file != log_file || is_verbose_output || !length) return;
    record_runner_text(text, length, !label && contains(line, " sec\n"));
}

static void on_write(Call *call) {
    hear((int)call->arguments[0], (const char *)call->arguments[1], call->arguments[2]);
}

static void on_write_parts(Call *call) {
    const struct iovec *parts = (const struct iovec *)call->arguments[1];
    for (int n = 0; n < (int)call->arguments[2]; n++)
        hear((int)call->arguments[0], parts[n].iov_base, parts[n].iov_len);
}

bool is_ctest_call(const char *name) { return is_followed && (equal(name, "write") || equal(name, "writev")); }

void *watch_ctest(const Binding *binding) {
    return intercept_binding(binding, equal(binding->name, "write") ? on_write : on_write_parts);
}
