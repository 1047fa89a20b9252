/* Puts a handler in front of any function.
 *
 * C has no closures, so there is a pool of stubs, each with a hook that says what it stands for. A stub saves the
 * argument registers and runs the handler. Unless the handler made the call itself, the stub then jumps to the real
 * function, which sees its own arguments, of any number and type, and its own caller. */
#pragma once
#include "symbols.h"

typedef struct Call Call;
typedef void (*Handler)(Call *);

typedef struct {
    void *real;
    Handler handler;
    const void *data; /* whatever the handler needs */
    Library library;  /* the stub may be used again once this is unloaded */
} Hook;

struct Call {
    const Hook *hook;
    const void *caller;
    Word *arguments; /* the first six integers or pointers, which the handler may change */
    Word result;     /* what the caller gets if the call was made, which the handler may change */
    bool is_made;
};

/* A symbol that one library is about to get from another. */
typedef struct {
    Library from;
    Library to;
    const char *name; /* lasts as long as `to` */
    void *real;
} Binding;

/* Returns the address to use in place of the real one. The same hook gives the same address, and NULL stays NULL. */
void *intercept(Hook);
void *intercept_binding(const Binding *, Handler);

/* Calls the real function now, and returns its result. It must take at most six integers or pointers. */
Word make_call(Call *);

/* Returns any integer or pointer argument. Past the sixth, no other handler may have made this call. */
Word argument_at(const Call *, int position);

/* Lets a hook's calls go straight to the real function, until close_shortcuts. */
void open_shortcut(const Hook *);
void close_shortcuts(void);

/* Returns the function that a stub stands for. Any other address is returned as it is. */
void *behind_stubs(void *address);

/* Returns how many stubs have never been used. */
size_t unused_stubs(void);

void retire_hooks(Library);
