/* Finds the Python line behind an event.
 *
 * The main thread's stack is read on Python 3.9 and later. Another thread's is read on 3.10 and later, if it holds
 * the GIL or called through ctypes or cffi. Anywhere else, taking the GIL could deadlock a library that holds a
 * lock of its own, so the finding has no line. */
#pragma once
#include "audit/intercept.h"
#include "events/event.h"

/* The loader's entry points call these for each library. */
void notice_python(Library);
void forget_python(Library);

bool is_python(void);
bool is_thread_of_python(void);
bool is_interpreter(Library);

/* For a call that lists /dev: returns whether Python made it, for code that will look for NVIDIA's nodes. */
bool is_python_seeking_gpus(const Call *);

/* Finishes the event of a call. If it was new, a `stack` event follows it where that is safe. Where no Python is
 * running, it gets its native callers instead. */
void finish_with_stack(Event *, const Call *);
void finish_with_stack_of_libc_call(Event *, const Call *);
void finish_with_stack_of_file_call(Event *, const Call *);
void finish_with_stack_of_failing_call(Event *, const Call *);
