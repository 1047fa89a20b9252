/* An exec that succeeds never returns, so this looks at the file beforehand, as the kernel is about to. */
#include "unwatched.h"

#include <elf.h>
#include <fcntl.h>
#include <linux/capability.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/statfs.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include "containers.h"
#include "events/process.h"
#include "kernel.h"
#include "paths.h"
#include "text.h"

#define DEFAULT_PATH "/bin:/usr/bin" /* execvp's */

#if defined(__x86_64__)
enum { OWN_MACHINE = EM_X86_64, NARROW_MACHINE = EM_386 };
#else
enum { OWN_MACHINE = EM_AARCH64, NARROW_MACHINE = EM_ARM };
#endif

enum { HEAD_BYTES = 256, MOST_INTERPRETERS = 5 }; /* the kernel's limits for scripts */

typedef union {
    char text[HEAD_BYTES + 1];
    Elf64_Ehdr wide;
    Elf32_Ehdr narrow;
} Head;

/* Tools that are often static or privileged, and choose no GPU. Those that start others pass their environment on, so
 * the others are watched. A static ffmpeg cannot load the driver. */
static bool is_harmless(const char *name) {
    static const char *const prefixes[] = {"ld-linux", "ld-2.", "ffmpeg-", "fusermount", NULL};
    static const char *const names[] = {
        "actionlint",
        "buf",
        "ccache",
        "crontab",
        "dumb-init",
        "esbuild",
        "fd",
        "ffmpeg",
        "ffprobe",
        "gh",
        "git-lfs",
        "go",
        "gofmt",
        "hadolint",
        "jq",
        "ld.so",
        "ldconfig",
        "ldconfig.real",
        "maturin",
        "micromamba",
        "mount",
        "ninja",
        "nvidia-modprobe",
        "pandoc",
        "patchelf",
        "ping",
        "pixi",
        "protoc",
        "rg",
        "ruff",
        "sccache",
        "shellcheck",
        "shfmt",
        "sln",
        "ssh-agent",
        "ssh-keysign",
        "tini",
        "ty",
        "umount",
        "uv",
        "uvx",
        "wandb-core",
        "yq",
        NULL,
    };
    return equals_any(name, names) || starts_with_any(name, prefixes);
}

static bool can_execute(const char *path, struct stat *status) {
    if (is_failure(system_call(SYS_newfstatat, AT_FDCWD, path, status, 0))) return false;
    return S_ISREG(status->st_mode) && !is_failure(system_call(SYS_faccessat, AT_FDCWD, path, X_OK));
}

/* An empty entry of PATH means the working folder. */
static bool find_on_path(const char *name, char path[PATH_MAX], struct stat *status) {
    const char *rest = process_variable("PATH");
    if (!rest) rest = DEFAULT_PATH;
    do {
        size_t length = 0;
        for (; *rest && *rest != ':'; rest++)
            if (length + 1 < PATH_MAX) path[length++] = *rest;
        path[length] = 0;
        if (append_to_path(path, name) && can_execute(path, status)) return true;
    } while (*rest++);
    return false;
}

static bool find(Program program, char path[PATH_MAX], struct stat *status) {
    if (program.is_searched_for && !contains(program.name, "/")) return find_on_path(program.name, path, status);
    if (!can_execute(program.name, status)) return false;
    copy_path(path, program.name);
    return true;
}

static bool read_at(long file, void *buffer, size_t size, size_t offset) {
    return system_call(SYS_pread64, file, buffer, size, offset) == (long)size;
}

static bool is_static(long file, const Elf64_Ehdr *header) {
    for (size_t n = 0; n < header->e_phnum; n++) {
        Elf64_Phdr segment = {0};
        if (!read_at(file, &segment, sizeof segment, header->e_phoff + n * sizeof segment)) return false;
        if (segment.p_type == PT_INTERP) return false;
    }
    /* A shared library has no interpreter either, and no entry point. */
    return header->e_phnum && header->e_entry;
}

/* Most hosts have no loader for 32-bit programs. */
static bool lacks_loader(long file, const Elf32_Ehdr *header) {
    for (size_t n = 0; n < header->e_phnum; n++) {
        Elf32_Phdr segment = {0};
        if (!read_at(file, &segment, sizeof segment, header->e_phoff + n * sizeof segment)) return true;
        if (segment.p_type != PT_INTERP) continue;
        char loader[HEAD_BYTES + 1] = "";
        system_call(SYS_pread64, file, loader, HEAD_BYTES, segment.p_offset);
        return !can_execute(loader, &(struct stat){0});
    }
    return false;
}

static bool may_gain_privileges(void) { return system_call(SYS_prctl, PR_GET_NO_NEW_PRIVS) != 1; }

static bool changes_identity(const struct stat *status) {
    bool sets_user = status->st_mode & S_ISUID;
    bool sets_group = status->st_mode & S_ISGID && status->st_mode & S_IXGRP;
    if (sets_user && status->st_uid != system_call(SYS_getuid)) return may_gain_privileges();
    return sets_group && status->st_gid != system_call(SYS_getgid) && may_gain_privileges();
}

static bool gains_capabilities(const char *path) {
    struct {
        struct vfs_cap_data sets;
        uint32_t root_of_namespace;
    } stored = {0};
    if (system_call(SYS_getuid) == 0) return false;
    if (is_failure(system_call(SYS_getxattr, path, "security.capability", &stored, sizeof stored))) return false;
    if (stored.sets.magic_etc & VFS_CAP_FLAGS_EFFECTIVE) return true;
    return (stored.sets.data[0].permitted || stored.sets.data[1].permitted) && may_gain_privileges();
}

/* In secure mode the loader drops LD_AUDIT. ld.so(8) says when that is. */
static bool starts_in_secure_mode(const char *path, const struct stat *status) {
    if (!changes_identity(status) && !gains_capabilities(path)) return false;
    struct statfs mount = {0};
    system_call(SYS_statfs, path, &mount);
    return !(mount.f_flags & ST_NOSUID);
}

static const char *obstacle_in_elf(long file, const Head *head) {
    const Elf64_Ehdr *header = &head->wide; /* whose class, type and machine lie where a narrow one's do */
    if (!starts_with(head->text, ELFMAG) || (header->e_type != ET_EXEC && header->e_type != ET_DYN)) return NULL;
    if (header->e_ident[EI_CLASS] == ELFCLASS32)
        return header->e_machine == NARROW_MACHINE && !lacks_loader(file, &head->narrow) ? "32-bit" : NULL;
    return header->e_machine == OWN_MACHINE && is_static(file, header) ? "static" : NULL;
}

/* Returns the first word after "#!", or NULL. */
static const char *interpreter_in(Head *head) {
    char *start = (char *)after_prefix(head->text, "#!");
    if (!start) return NULL;
    while (*start == ' ' || *start == '\t') start++;
    char *end = start;
    while (*end && *end != ' ' && *end != '\t' && *end != '\n') end++;
    *end = 0;
    return start;
}

/* For a script, the path becomes its interpreter's. The kernel ignores a script's own privileges. */
static const char *obstacle_in(char path[PATH_MAX], struct stat *status) {
    for (int depth = 0; depth <= MOST_INTERPRETERS; depth++) {
        long file = system_call(SYS_openat, AT_FDCWD, path, O_RDONLY | O_CLOEXEC);
        Head head = {0};
        const char *obstacle = NULL;
        if (!is_failure(file)) { /* sudo, for one, can often be run but not read */
            system_call(SYS_read, file, head.text, HEAD_BYTES);
            obstacle = obstacle_in_elf(file, &head);
            system_call(SYS_close, file);
        }
        if (obstacle) return obstacle;
        const char *interpreter = interpreter_in(&head);
        if (!interpreter) return starts_in_secure_mode(path, status) ? "setuid" : NULL;
        if (!can_execute(interpreter, status)) return NULL;
        copy_path(path, interpreter);
    }
    return NULL;
}

bool is_unwatched(Program program, Unwatched *found) {
    struct stat status = {0};
    if (!program.name || !find(program, found->path, &status)) return false;
    const char *name = file_name(found->path);
    if (is_container_tool(name)) {
        found->why = "container";
        return runs_in_container(name, program.command);
    }
    found->why = obstacle_in(found->path, &status);
    if (!found->why) return false;
    name_descriptor(found->path);
    return !is_harmless(file_name(found->path));
}

void finish_unwatched(Event *event, const Unwatched *found, long child) {
    event_text(event, "path", found->path);
    event_text(event, "why", found->why);
    if (child) event_number(event, "child", child);
    event_finish(event);
}
