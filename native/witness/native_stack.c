#include "native_stack.h"

#include <fcntl.h>

#include "audit/program.h"
#include "programs/paths.h"
#include "text.h"
#include "valgrind.h"

enum { MOST_FRAMES = 32 };

/* The address is the file's own, wherever the file was loaded. */
static void add_address(Event *event, const void *return_address) {
    const char *in_the_call = (const char *)return_address - 1;
    Library library = library_of_code(in_the_call);
    if (!library) return;
    const char *name = library->l_name;
    char path[PATH_MAX];
    if (!*name) copy_path(path, "/proc/self/exe");
    else if (*name == '/') copy_path(path, "");
    else path_of_descriptor(AT_FDCWD, path);
    name_descriptor(path);
    if (append_to_path(path, name)) event_pair(event, path, (long)((Word)in_the_call - library->l_addr));
}

void add_caller(Event *event, const Call *call) {
    event_begin_pairs(event, "addresses");
    add_address(event, call->caller);
    event_end_pairs(event);
}

/* The frames below the caller are the witness's. Before glibc 2.35 the unwinder may not get past them.
 * valgrind would blame the program for the memory that loading the unwinder leaves (measured). */
void add_callers(Event *event, const Call *call) {
    int (*backtrace)(void **, int) = the_libc() ? address_in(the_libc(), "backtrace") : NULL;
    void *frames[MOST_FRAMES];
    int count = backtrace && !is_under_valgrind() ? backtrace(frames, MOST_FRAMES) : 0;
    int caller = 0;
    while (caller < count && frames[caller] != call->caller) caller++;

    event_begin_pairs(event, "addresses");
    add_address(event, call->caller);
    for (int n = caller + 1; n < count; n++) add_address(event, frames[n]);
    event_end_pairs(event);
}
