/* Builds paths with no libc. */
#pragma once
#include <linux/limits.h>
#include <stdbool.h>

/* Adds a slash, unless either is empty, and the name. Returns false if that does not fit. */
bool append_to_path(char path[PATH_MAX], const char *name);

/* Writes a path that leads to an open file or folder, or for AT_FDCWD to the working folder. */
void path_of_descriptor(int descriptor, char path[PATH_MAX]);

/* Replaces such a path with the file's own. Any other stays as it is. */
void name_descriptor(char path[PATH_MAX]);

/* Makes an absolute path plain, with no ".", ".." or spare slash. Links are not followed. */
void normalise_path(char *path);
