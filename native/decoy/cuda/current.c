#include "current.h"

#include "events/event.h"

enum { DEEPEST_STACK = 256 };

typedef struct {
    bool is_chosen;
    unsigned char ordinal;
} Choice;

static __thread Choice current;
static __thread Choice beneath[DEEPEST_STACK]; /* a ring, since some programs push and never pop */
static __thread size_t depth;
static __thread size_t remembered;

int current_ordinal(void) { return current.ordinal; }

bool has_chosen_ordinal(void) { return current.is_chosen; }

void choose_ordinal(int ordinal) { current = (Choice){true, (unsigned char)ordinal}; }

void push_ordinal(int ordinal) {
    beneath[depth++ % DEEPEST_STACK] = current;
    if (remembered < DEEPEST_STACK) remembered++;
    choose_ordinal(ordinal);
}

void pop_ordinal(void) {
    if (!depth) return; /* The context was set, not pushed. */
    if (remembered) remembered--;
    else report_gap("a thread's stack of CUDA contexts was deeper than the decoys follow");
    current = beneath[--depth % DEEPEST_STACK];
}
