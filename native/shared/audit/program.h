/* What an audit library borrows from the program's libc. */
#pragma once
#include "symbols.h"

/* The loader's entry points call this for each library, before it is relocated. */
void borrow_from(Library, Lmid_t space);

/* Return the program's ld.so and libc, or NULL. */
Library the_loader(void);
Library the_libc(void);

/* Reads the environment and the program's name through libc from now on. It must have been relocated. */
void follow_libc(void);

/* Returns an entry of the auxiliary vector, as getauxval does. */
Word auxiliary_value(Word type);

static inline Word page_size(void) { return auxiliary_value(AT_PAGESZ); }

/* Returns the path of the library that holds this code, or NULL. It is safe beside dlclose. */
const char *path_of_code(const void *code);

/* Returns that library itself, or NULL. */
Library library_of_code(const void *code);

/* Loads a library as the program itself would, or returns NULL. Not for the loader's entry points. */
Library load_into_program(const char *path);
