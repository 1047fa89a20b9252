/* What the witness and the decoys' libraries know of each other.
 *
 * A process has one audit library, the witness, since two would contend for the same addresses. On a decoy host it
 * hands the calls in calls.h to decoy/cuda, an ordinary library that it loads at the first of them. */
#pragma once
#include "audit/intercept.h"

#define DECOY_CUDA_VARIABLE "GPU_MATRIX_DECOY_CUDA" /* that library's path */
#define DECOY_EGL "libEGL_decoy.so"

enum { NO_ORDINAL = -1 };

/* The data of a hook that is handed over. Its library is the caller. */
typedef union {
    struct {
        int row;     /* in calls.h */
        int version; /* of the CUDA that the function is from, or 0 if that is not known */
    };
    const void *as_data;
} HandedOver;

/* A function that a caller is about to get. */
typedef struct {
    Library caller;
    const char *name;
    int version;
    void *real;
    bool sees_true_device; /* so only the FOR_ALL rows are wanted */
} Function;

/* What the driver cannot tell the witness, since it knows only the true device. */
typedef struct {
    int (*count)(void);
    int (*current)(void);
    int (*owner_of)(Word handle_or_address); /* or NO_ORDINAL */
    bool (*has_access)(int ordinal, int owner);
    bool (*is_certain)(const Call *); /* that `current` is the device that the caller chose */
} DecoyAnswers;

typedef struct {
    /* Takes what cuGetProcAddress was asked, and returns the address that the caller should get. */
    void *(*hand_over)(Function);
    Word (*make_call)(Call *);
    void (*record_context)(const Call *, int ordinal, const unsigned char uuid[UUID_BYTES]);
    void (*note_release)(int ordinal, bool is_reset);
    void (*take_answers_from)(const DecoyAnswers *);
} WitnessServices;

/* decoy/cuda exports these two. The first returns the handler of every call. */
Handler gpu_matrix_decoy_connect(const WitnessServices *);
/* Once CUDA has started, returns the ordinal of the GPU at this position, or NO_GPU. */
int gpu_matrix_decoy_ordinal(int position);

/* decoy/egl exports this. It returns the position of the current GL context's GPU, or NO_GPU. */
int gpu_matrix_decoy_gl_gpu(void);
