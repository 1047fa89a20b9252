#include "callers.h"

#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "text.h"

/* The driver's parts, the shared runtime, NVIDIA's tools, its libraries whose calls name no device, and this one. */
static const char *const followers[] = {
    "libcuda.so",
    "libcuda-",
    "libcudadebugger",
    "libcudart",
    "libEGL_nvidia",
    "libEGL_simulated",
    "libGLX_nvidia",
    "libnvidia-",
    "libnvcuvid",
    "libnvoptix",
    "libcupti",
    "libnvperf",
    "libsanitizer-",
    "libcublas",
    "libcudnn",
    "libcudss",
    "libcufft",
    "libcufile",
    "libcurand",
    "libcusolver",
    "libcusparse",
    "libcutensor",
    "libnccl",
    "libnpp",
    "libnvjpeg",
    "libnvshmem",
    "libnvrtc",
    "libgpu_matrix_decoy",
    NULL,
};

/* Every copy of the runtime holds this answer of cudaGetErrorString (seen in 11.8, 12.9 and 13.0), and the name of the
 * call that leads to the private tables. A binding of either API holds at most one of them. */
static const char *const marks_of_runtime[] = {
    "CUDA driver version is insufficient for CUDA runtime version",
    "cuGetExportTable",
};

typedef struct Caller {
    struct Caller *next;
    Library library;
    const void *dynamic_section; /* tells apart a later library that has the same link map */
    bool is_follower;
    enum { NOT_SEARCHED, HAS_RUNTIME, HAS_NO_RUNTIME } search;
} Caller;

static Caller *callers;
static char *wrapped_folder;

const char *short_name(Library library) {
    return *library->l_name ? file_name(library->l_name) : program_invocation_short_name;
}

Library calling_library(const Call *call) {
    Dl_info found;
    Library library = NULL;
    dladdr1(call->caller, &found, (void **)&library, RTLD_DL_LINKMAP);
    return library ? library : call->hook->library;
}

static bool lies_within(size_t file_size, size_t offset, size_t size) {
    return offset <= file_size && size <= file_size - offset;
}

/* Only .rodata is searched, because a library's GPU code can take gigabytes. */
static const ElfW(Shdr) * find_constants(const char *file, size_t size) {
    const ElfW(Ehdr) *header = (const ElfW(Ehdr) *)file;
    if (size < sizeof *header || header->e_shstrndx >= header->e_shnum) return NULL;
    if (!lies_within(size, header->e_shoff, header->e_shnum * sizeof(ElfW(Shdr)))) return NULL;
    const ElfW(Shdr) *sections = (const ElfW(Shdr) *)(file + header->e_shoff);
    for (const ElfW(Shdr) *section = sections; section < sections + header->e_shnum; section++) {
        size_t name = sections[header->e_shstrndx].sh_offset + section->sh_name;
        if (!lies_within(size, name, sizeof ".rodata") || memcmp(file + name, ".rodata", sizeof ".rodata") != 0)
            continue;
        return lies_within(size, section->sh_offset, section->sh_size) ? section : NULL;
    }
    return NULL;
}

static bool has_marks(const char *file, size_t size) {
    const ElfW(Shdr) *constants = find_constants(file, size);
    if (!constants) return false;
    for (size_t n = 0; n < COUNT(marks_of_runtime); n++) {
        const char *mark = marks_of_runtime[n];
        if (!memmem(file + constants->sh_offset, constants->sh_size, mark, strlen(mark))) return false;
    }
    return true;
}

static bool holds_a_runtime(Library library) {
    int descriptor = open(*library->l_name ? library->l_name : "/proc/self/exe", O_RDONLY | O_CLOEXEC);
    if (descriptor < 0) return false;
    struct stat status;
    size_t size = fstat(descriptor, &status) == 0 ? (size_t)status.st_size : 0;
    void *file = mmap(NULL, size, PROT_READ, MAP_PRIVATE, descriptor, 0);
    close(descriptor);
    if (file == MAP_FAILED) return false;
    bool is_marked = has_marks(file, size);
    munmap(file, size);
    return is_marked;
}

/* The list only grows, so it is read without a lock. Returns NULL if there is no memory. */
static Caller *caller_for(Library library) {
    Caller *head = __atomic_load_n(&callers, __ATOMIC_ACQUIRE);
    for (Caller *known = head; known; known = known->next)
        if (known->library == library && known->dynamic_section == library->l_ld) return known;

    Caller *caller = malloc(sizeof *caller);
    if (!caller) return NULL;
    bool is_follower = starts_with_any(file_name(library->l_name), followers);
    *caller = (Caller){head, library, library->l_ld, is_follower, NOT_SEARCHED};
    while (!__atomic_compare_exchange_n(&callers, &caller->next, caller, true, __ATOMIC_RELEASE, __ATOMIC_RELAXED))
        continue;
    return caller;
}

View view_by_name(Library library) {
    const Caller *caller = caller_for(library);
    return caller && caller->is_follower ? FOLLOWS_THE_CONTEXT : SEES_DECOYS;
}

View view_of(Library library) {
    Caller *caller = caller_for(library);
    if (!caller || caller->is_follower) return FOLLOWS_THE_CONTEXT;
    if (caller->search == NOT_SEARCHED) caller->search = holds_a_runtime(library) ? HAS_RUNTIME : HAS_NO_RUNTIME;
    if (caller->search == HAS_NO_RUNTIME) return SEES_DECOYS;
    return wrapped_folder && starts_with(library->l_name, wrapped_folder) ? FOLLOWS_THE_CONTEXT : HAS_STATIC_RUNTIME;
}

void note_wrapped_runtimes(const char *folder) {
    if (!wrapped_folder) wrapped_folder = strdup(folder);
}
