/* What following CTest and GoogleTest has in common. Each announces a test before it starts, in a call of write. The
 * witness names the test in the environment there and then, and passes the text on for launch/runners/ to read. */
#pragma once
#include <stdbool.h>
#include <stddef.h>

#define SESSION_VARIABLE "GPU_MATRIX_IN_SESSION"
#define PYTHON_VARIABLE "GPU_MATRIX_PYTHON" /* gpu-matrix's own. It is set where runners are to be followed */

enum { LONGEST_RUNNER_TEXT = 2000 };

/* Returns whether a test runner that starts with this environment is the suite's, and not one that a test started. */
bool is_suites_runner(char *const *variables);

/* Sets a variable of the program's, as its own setenv would. */
void publish(const char *name, const char *value);

/* Records what the runner wrote, or the end of it if it is long. */
void record_runner_text(const char *text, size_t length, bool ends_a_test);
