/* CUDA_VISIBLE_DEVICES and CUDA_DEVICE_ORDER, read as the driver reads them.
 * docs/architecture.md says which of the rules are measured and which are assumed. */
#pragma once
#include "topology.h"

enum { MASK_INVALID = -1 };

/* Fills `visible` with positions in CUDA's order and returns how many, or MASK_INVALID.
 * `mask` and `order` are NULL for a variable that is not set. */
int resolve_mask(const Topology *, const char *mask, const char *order, int visible[MOST_GPUS]);
