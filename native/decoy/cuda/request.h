/* CUDA on a decoy host: every GPU that the process's mask names is an ordinal, and all compute on the real GPU.
 *
 * This library stands above NVIDIA's, on the public calls in shared/decoy/calls.h. It puts each call in the terms of
 * the one true device, and each answer in the terms of the ordinal. NVIDIA's own code sees only the true device. */
#pragma once
#include "decoy/bridge.h"
#include "text.h"

enum { TRUE_DEVICE = 0 };

/* One call by the program. Its arguments are already in the true device's terms. */
typedef struct {
    Call *call;
    const char *name;
    int version;           /* of CUDA, or 0 if that is not known */
    int ordinal;           /* of the first device or context that the call named, or NO_ORDINAL */
    int second_ordinal;    /* of the second */
    bool sees_true_device; /* the caller is NVIDIA's own code, and nothing was translated */
    bool is_nested;        /* it comes from inside another call that is being served */
} Request;

extern const WitnessServices *witness;

static inline void *pointer_at(const Request *request, int position) {
    return (void *)request->call->arguments[position];
}

static inline int number_at(const Request *request, int position) { return (int)request->call->arguments[position]; }

/* Makes the real call, which must take at most six integers or pointers. A handler that does not, and does not
 * answer, lets the call go on with any arguments. */
bool succeeds(Request *);

/* Answers without the real call. */
void answer(Request *, Word result);

bool is_inside_a_call(void);

static inline bool is_runtime_call(const char *name) { return starts_with(name, "cuda"); }
