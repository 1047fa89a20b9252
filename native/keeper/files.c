#include "files.h"

#include <errno.h>
#include <ftw.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common.h"

enum { OPEN_FOLDERS = 32 };

int write_all(int file, const char *bytes, size_t size) {
    while (size) {
        ssize_t written = write(file, bytes, size);
        if (written < 0) return errno;
        bytes += written;
        size -= (size_t)written;
    }
    return 0;
}

static int unlock_entry(const char *path, const struct stat *info, int kind, UNUSED struct FTW *at) {
    if (kind == FTW_D || kind == FTW_DNR) chmod(path, info->st_mode | S_IRWXU);
    return 0;
}

static int remove_entry(const char *path, UNUSED const struct stat *info, UNUSED int kind, UNUSED struct FTW *at) {
    remove(path);
    return 0;
}

void remove_folder(const char *path) {
    if (!*path || rmdir(path) == 0) return;
    nftw(path, remove_entry, OPEN_FOLDERS, FTW_DEPTH | FTW_PHYS | FTW_MOUNT);
    /* Anything that is left is in a folder that the command made read-only. */
    if (nftw(path, unlock_entry, OPEN_FOLDERS, FTW_PHYS | FTW_MOUNT) == 0)
        nftw(path, remove_entry, OPEN_FOLDERS, FTW_DEPTH | FTW_PHYS | FTW_MOUNT);
}
