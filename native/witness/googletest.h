/* Follows a GoogleTest program from inside, so that its tests share one process as they always do. */
#pragma once
#include "audit/intercept.h"

/* Returns whether GoogleTest could be in this library, and would then be the suite's runner. */
bool may_hold_googletest(Library);

/* For a call of getenv from such a library. */
void answer_googletest(Call *);

bool is_googletest_call(const char *name);
void *watch_googletest(const Binding *);
