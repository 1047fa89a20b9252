/* With any audit library, glibc lays out static TLS before it loads the program's libraries, and theirs must then fit
 * a small surplus (glibc bug 31991). jemalloc's, rustc's and the sanitizers' do not, and the program exits 127.
 *
 * A tunable enlarges the surplus, but it comes out of every thread's stack, so a value that suits ThreadSanitizer would
 * break programs with small stacks. Each program that needs more is therefore restarted with just what it needs. */
#include "static_tls.h"

#include "audit/program.h"
#include "events/event.h"
#include "kernel.h"
#include "restart.h"
#include "text.h"

/* The most that is taken from the surplus when there is a choice. Plug-ins need the rest. */
enum { SPARE_BYTES = 512 };
/* The most that fits on glibc 2.17. Later ones have a little more (measured on 2.31 and 2.36). */
enum { SURPLUS_BYTES = 1664 };

/* No tunable changes the alignment of the block, which is that of glibc's thread descriptor. */
#if defined(__x86_64__)
enum { STATIC_TLS_OFFSET = R_X86_64_TPOFF64, BLOCK_ALIGNMENT = 64 };
#else
enum { STATIC_TLS_OFFSET = R_AARCH64_TLS_TPREL, BLOCK_ALIGNMENT = 32 };
#endif

typedef struct {
    const ElfW(Phdr) * first;
    size_t count;
} Segments;

/* A shared library's ELF header is at its base, unless it was linked for a fixed address. */
static Segments segments_of(Library library) {
    const ElfW(Ehdr) *header = (const ElfW(Ehdr) *)library->l_addr;
    bool is_mapped = header && !is_failure(system_call(SYS_msync, header, 1, MS_ASYNC));
    if (!is_mapped || !starts_with((const char *)header->e_ident, ELFMAG)) return (Segments){0};
    return (Segments){(const ElfW(Phdr) *)(library->l_addr + header->e_phoff), header->e_phnum};
}

static const ElfW(Phdr) * tls_segment_of(Library library) {
    Segments segments = segments_of(library);
    for (size_t n = 0; n < segments.count; n++)
        if (segments.first[n].p_type == PT_TLS) return &segments.first[n];
    return NULL;
}

/* Returns whether `user` reaches any of `owner`'s variables at a fixed offset, which is what makes them static. */
static bool uses_static_tls_of(Library user, Library owner) {
    Relocations relocations = data_relocations(user);
    for (size_t n = 0; n < relocations.count; n++) {
        Word info = relocations.entries[n].r_info;
        if (ELF64_R_TYPE(info) != STATIC_TLS_OFFSET) continue;
        const char *name = relocations.names + relocations.symbols[ELF64_R_SYM(info)].st_name;
        bool is_owners = *name ? definition_in(owner, name) != NULL : user == owner;
        if (is_owners) return true;
    }
    return false;
}

static bool has_static_tls(Library library) {
    for (Library user = library; user; user = user->l_prev)
        if (uses_static_tls_of(user, library)) return true;
    return false;
}

static bool segment_contains(Library library, const ElfW(Phdr) * segment, const char *text) {
    if (segment->p_type != PT_LOAD || !(segment->p_flags & PF_R)) return false;
    const char *bytes = (const char *)(library->l_addr + segment->p_vaddr);
    size_t length = length_of(text);
    for (size_t n = 0; n + length <= segment->p_filesz; n++)
        if (starts_with(bytes + n, text)) return true;
    return false;
}

/* The tunable came in glibc 2.32, and some distributions added it to older ones. So the loader is searched for it. */
static bool has_tunable(void) {
    Library loader = the_loader();
    Segments segments = loader ? segments_of(loader) : (Segments){0};
    for (size_t n = 0; n < segments.count; n++)
        if (segment_contains(loader, &segments.first[n], "optional_static_tls")) return true;
    return false;
}

void make_room_for_tls(Library library) {
    static size_t needed;
    bool is_program = !library->l_prev; /* whose own TLS is laid out in any case */
    const ElfW(Phdr) *segment = is_program ? NULL : tls_segment_of(library);
    if (!segment || !has_static_tls(library)) return;
    needed += segment->p_memsz + segment->p_align;
    bool is_aligned = segment->p_align <= BLOCK_ALIGNMENT;
    if (is_aligned && needed <= added_static_tls() + SPARE_BYTES) return;

    if (is_aligned && has_tunable()) restart_with_static_tls(needed);
    if (is_aligned && needed <= added_static_tls() + SURPLUS_BYTES) return;
    report_gap("a program's thread-local storage leaves this glibc no room for gpu-matrix");
    restart_unwatched();
}
