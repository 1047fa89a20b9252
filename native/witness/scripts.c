#include "scripts.h"

#include <sys/stat.h>

#include "common.h"
#include "ctest.h"
#include "events/process.h"
#include "kernel.h"
#include "text.h"
#include "touch.h"

/* A longer file is data. */
enum { LONGEST_SCRIPT = 1 << 20 };

static bool command_names_the_mask;
static bool is_watched;

__attribute__((constructor)) static void read_command(int count, char **arguments) {
    for (int n = 1; n < count; n++)
        if (contains(arguments[n], MASK_VARIABLE)) command_names_the_mask = true;
}

/* CTest's files hold each test's command, and what they read themselves goes through getenv. */
bool may_open_a_script(void) { return is_watched && !process_variable(TEST_VARIABLE) && !is_ctest(); }

void watch_scripts(void) {
    is_watched = true;
    if (command_names_the_mask && may_open_a_script()) note_touch(TOUCH_SHARED_MASK);
}

/* The search ends at the first zero byte, as a binary file soon has. */
void search_script(int descriptor) {
    struct stat status;
    if (is_failure(system_call(SYS_fstat, descriptor, &status)) || !S_ISREG(status.st_mode)) return;
    if (status.st_size == 0 || status.st_size > LONGEST_SCRIPT) return;
    size_t size = (size_t)status.st_size;
    char *text = map_memory(size + 1);
    if (!text) return;
    system_call(SYS_pread64, descriptor, text, size, 0);
    if (contains(text, MASK_VARIABLE)) note_touch(TOUCH_SHARED_MASK);
    unmap_memory(text, size + 1);
}
