/* A shell, Perl or make copies its environment as it starts, so its reads of the mask cannot be seen. Outside a test,
 * it is taken to read the mask for the whole suite if its command line, or a file that it opens, names the variable. */
#pragma once
#include <stdbool.h>

/* Says that this is such a program. */
void watch_scripts(void);

/* Returns whether the files that it opens now are to be searched. */
bool may_open_a_script(void);

/* Searches a file that it has opened. The file's position stays as it is. */
void search_script(int descriptor);
