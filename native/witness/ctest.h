/* Follows CTest, whichever script or build tool starts it. */
#pragma once
#include "audit/intercept.h"

bool is_ctest(void);

/* Returns whether this process is a CTest that runs the suite's tests. */
bool is_suites_ctest(void);

bool is_ctest_call(const char *name);
void *watch_ctest(const Binding *);
