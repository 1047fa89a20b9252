/* What cuDeviceGetAttribute answers. */
#pragma once
#include "driver.h"

/* Newer than any that the simulated driver's version has, so that newer bindings can ask for theirs. */
enum { LAST_ATTRIBUTE = 160 };

int attribute_of(const Gpu *, CUdevice_attribute);
