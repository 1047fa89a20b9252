#include "paths.h"

#include <fcntl.h>

#include "kernel.h"
#include "text.h"

#define OWN_PROCESS "/proc/self/"

bool append_to_path(char path[PATH_MAX], const char *name) {
    size_t length = length_of(path);
    if (length + length_of(name) + sizeof "/" > PATH_MAX) return false;
    if (length && *name) path[length++] = '/';
    while (*name) path[length++] = *name++;
    path[length] = 0;
    return true;
}

void path_of_descriptor(int descriptor, char path[PATH_MAX]) {
    char digits[NUMBER_TEXT];
    copy_path(path, descriptor == AT_FDCWD ? OWN_PROCESS "cwd" : OWN_PROCESS "fd");
    if (descriptor != AT_FDCWD) append_to_path(path, format_number((size_t)descriptor, digits));
}

void name_descriptor(char path[PATH_MAX]) {
    if (!starts_with(path, OWN_PROCESS)) return;
    long length = system_call(SYS_readlinkat, AT_FDCWD, path, path, PATH_MAX - 1);
    if (!is_failure(length)) path[length] = 0;
}

static bool starts_with_name(const char *path, const char *name) {
    const char *rest = after_prefix(path, name);
    return rest && (!*rest || *rest == '/');
}

void normalise_path(char *path) {
    char *end = path;
    for (const char *rest = path; *rest;) {
        if (*rest == '/' || starts_with_name(rest, ".")) {
            rest++;
        } else if (starts_with_name(rest, "..")) {
            rest += length_of("..");
            while (end > path && *--end != '/') continue;
        } else {
            *end++ = '/';
            while (*rest && *rest != '/') *end++ = *rest++;
        }
    }
    *end = 0;
}
