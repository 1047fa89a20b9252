/* The loader does not ask la_symbind about code built with -fno-plt (the default of Rust and conda-forge) or about a
 * table of function pointers. Before glibc 2.35 it may not ask about a library opened with RTLD_NOW either. Their
 * addresses are replaced here, once the loader has filled them in.
 *
 * It reports no such moment for a plug-in. So a plug-in's first constructor is intercepted, and for one that has
 * none, the next dlsym serves. */
#include "references.h"

#include <errno.h>
#include <linux/futex.h>

#include "events/event.h"
#include "hooks.h"
#include "kernel.h"
#include "program.h"

#if defined(__x86_64__)
enum { ABSOLUTE_ADDRESS = R_X86_64_64, GOT_ADDRESS = R_X86_64_GLOB_DAT, PLT_ADDRESS = R_X86_64_JUMP_SLOT };
#else
enum { ABSOLUTE_ADDRESS = R_AARCH64_ABS64, GOT_ADDRESS = R_AARCH64_GLOB_DAT, PLT_ADDRESS = R_AARCH64_JUMP_SLOT };
#endif

/* The loader adds to the end of its list, so the last few libraries are the ones still to be seen to. After an
 * unloading the count is too high, which does no harm. */
static Library list_head;
static size_t new_libraries;

/* The kernel adds zero to the word. It answers -EFAULT, with no signal, if the page is read-only. */
static long try_writing(void *word) {
    int add_zero = FUTEX_OP(FUTEX_OP_ADD, 0, FUTEX_OP_CMP_LT, 0);
    int unwatched = 0;
    return system_call(SYS_futex, &unwatched, FUTEX_WAKE_OP_PRIVATE, 0, 0, word, add_zero);
}

static bool is_writable(void *word) { return !is_failure(try_writing(word)); }

/* Where a sandbox refuses the trial, the page may hold data too, so it stays writable. */
static bool overwrite(void **slot, void *value) {
    long trial = try_writing(slot);
    Word page = (Word)slot / page_size() * page_size();
    if (is_failure(trial) && is_failure(system_call(SYS_mprotect, page, page_size(), PROT_READ | PROT_WRITE)))
        return false;
    __atomic_store_n(slot, value, __ATOMIC_RELEASE);
    if (trial == -EFAULT) system_call(SYS_mprotect, page, page_size(), PROT_READ);
    return true;
}

static Library first_in_list(Library library) {
    while (library->l_prev) library = library->l_prev;
    return library;
}

/* A slot that is still unbound, or already holds a stub, matches no definition. la_symbind sees to those. */
static void hook_slot(Library from, const char *name, void **slot) {
    void *address = *slot;
    Library to = address ? first_in_list(from) : NULL;
    while (to && address_in(to, name) != address) to = to->l_next;
    if (!to) return;
    Symbol symbol = definition_in(to, name);
    if (!is_function(symbol)) return;
    void *hooked = hook(&(Binding){from, to, name_of(to, symbol), address});
    if (hooked != address && !overwrite(slot, hooked))
        report_gap("the system did not let gpu-matrix patch a library's table of calls");
}

static void hook_relocations(Library library, Relocations relocations) {
    for (size_t n = 0; n < relocations.count; n++) {
        const ElfW(Rela) *relocation = &relocations.entries[n];
        Word type = ELF64_R_TYPE(relocation->r_info);
        if (type != ABSOLUTE_ADDRESS && type != GOT_ADDRESS && type != PLT_ADDRESS) continue;
        if (relocation->r_addend || relocation->r_offset % sizeof(void *) != 0) continue;
        Symbol symbol = relocations.symbols + ELF64_R_SYM(relocation->r_info);
        const char *name = relocations.names + symbol->st_name;
        if (symbol->st_shndx == SHN_UNDEF && may_hook(name))
            hook_slot(library, name, (void **)(library->l_addr + relocation->r_offset));
    }
}

static bool needs_hooks(Library library) { return may_hook_calls_from(library) && imports_any(library, may_hook); }

static Library last_in_list(Library library) {
    while (library->l_next) library = library->l_next;
    return library;
}

static void hook_references(Library library) {
    if (!needs_hooks(library)) return;
    hook_relocations(library, call_relocations(library));
    /* With text relocations, a slot may share its page with code, and overwrite() would leave that unable to run. */
    if (!dynamic_entry(library, DT_TEXTREL)) hook_relocations(library, data_relocations(library));
}

void hook_new_references(void) {
    Library library = new_libraries ? last_in_list(list_head) : NULL;
    for (; library && new_libraries; library = library->l_prev, new_libraries--) hook_references(library);
    new_libraries = 0;
}

static void on_constructor(UNUSED Call *call) { hook_new_references(); }

/* A library with a list of constructors and no DT_INIT is given a list of one, which runs them. */
typedef void (*Constructor)(Word count, Word arguments, Word variables);
typedef struct {
    void *only_entry;
    const Constructor *constructors;
    size_t count;
} ConstructorList;

static void do_nothing(void) {}

static void on_constructor_list(Call *call) {
    ConstructorList *list = (ConstructorList *)call->hook->data;
    hook_new_references();
    for (size_t n = 0; n < list->count; n++)
        list->constructors[n](call->arguments[0], call->arguments[1], call->arguments[2]);
    unmap_memory(list, sizeof *list);
}

static bool intercept_constructor_list(Library library) {
    ElfW(Dyn) *start = dynamic_entry(library, DT_INIT_ARRAY);
    ElfW(Dyn) *size = dynamic_entry(library, DT_INIT_ARRAYSZ);
    if (!start || !size || !is_writable(start)) return false;
    ConstructorList *list = map_memory(sizeof *list);
    if (!list) return false;
    list->constructors = (const Constructor *)(library->l_addr + start->d_un.d_ptr);
    list->count = size->d_un.d_val / sizeof(Constructor);
    list->only_entry = intercept((Hook){do_nothing, on_constructor_list, list, library});
    if (list->only_entry == do_nothing) return false;
    start->d_un.d_ptr = (Word)&list->only_entry - library->l_addr;
    size->d_un.d_val = sizeof list->only_entry;
    return true;
}

/* Returns false if the library has no constructor to intercept. */
static bool intercept_constructor(Library library) {
    ElfW(Dyn) *entry = dynamic_entry(library, DT_INIT);
    if (!entry) return intercept_constructor_list(library);
    if (!is_writable(entry)) return false;
    void *real = (void *)(library->l_addr + entry->d_un.d_ptr);
    void *stub = intercept((Hook){.real = real, .handler = on_constructor, .library = library});
    entry->d_un.d_ptr = (Word)stub - library->l_addr;
    return true;
}

void expect_references(Library library, bool is_plug_in) {
    Library head = first_in_list(library);
    if (head != list_head) hook_new_references(); /* dlmopen has a list for each namespace */
    list_head = head;
    if (!is_plug_in) {
        new_libraries = SIZE_MAX;
        return;
    }
    new_libraries++;
    if (!needs_hooks(library) || intercept_constructor(library)) return;
    /* Its code can still run in the constructor of a library that needs it. */
    Library earlier = library->l_prev;
    for (size_t n = 1; earlier && n < new_libraries; earlier = earlier->l_prev, n++)
        if (!needs_hooks(earlier)) intercept_constructor(earlier);
}

void forget_references(Library library) {
    if (library == list_head) new_libraries = 0;
}
