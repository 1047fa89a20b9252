/* Learns which tests do anything that a mask can affect.
 *
 * A value that a library cached in an earlier test makes no call, and so is not seen. A process that uses more
 * functions than there are stubs is taken to touch the GPU in every test. */
#pragma once
#include "audit/intercept.h"

#define LEARN_VARIABLE "GPU_MATRIX_LEARN"

typedef enum {
    TOUCH_MASK,
    TOUCH_SHARED_MASK, /* read where other tests may be given the value */
    TOUCH_CUDA,
    TOUCH_NVML,
    TOUCH_GRAPHICS,
    TOUCH_TRANSPORT,
    TOUCH_SCHEDULER,
    TOUCH_ENVIRON,
    TOUCH_KINDS
} Touch;

bool is_learning(void);

/* Returns whether the library reads the mask only to number the GPUs as CUDA does, which is no touch. */
bool reads_mask_for_cuda(Library);

/* Writes a `touch` event, unless the running test has one of this kind. */
void note_touch(Touch);

/* The environment has changed, so another test may be running. */
void forget_touches(void);

/* Returns an address through which every call is a touch. Unless we are learning, that is the one given. */
void *touching(Touch, Library, void *address);
