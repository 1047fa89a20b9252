#include "program.h"

#include <dlfcn.h>

#include "events/process.h"
#include "libraries.h"
#include "text.h"

static Library program;
static Library libc;
static Library loader;
static int (*describe_address)(const void *, Dl_info *, Library *, int);
static void *(*open_in_space)(Lmid_t, const char *, int);

static const ElfW(auxv_t) * auxiliary_vector;

/* Until libc has started, the process is known by what the kernel put on its stack. */
__attribute__((constructor)) static void read_stack(UNUSED int count, char **arguments, char **variables) {
    static char **first_variables;
    static char *first_name;
    first_variables = variables;
    first_name = arguments[0] ? (char *)file_name(arguments[0]) : NULL;
    process_environment = &first_variables;
    process_name = &first_name;

    while (*variables) variables++;
    auxiliary_vector = (const ElfW(auxv_t) *)(variables + 1);
}

/* A program that uses one of libc's variables holds the only live copy of it. */
static void *variable_of_libc(const char *name) {
    void *copy = address_in(program, name);
    return copy ? copy : address_in(libc, name);
}

void borrow_from(Library library, Lmid_t space) {
    if (space != LM_ID_BASE) return;
    if (!program) program = library;
    if (!loader && library != program && definition_in(library, "__tls_get_addr")) loader = library;
    if (is_libc(library)) libc = library;
    if (describe_address || !(is_libc(library) || is_libdl(library))) return;
    describe_address = address_in(library, "dladdr1");
    open_in_space = address_in(library, "dlmopen");
}

Library the_loader(void) { return loader; }

Library the_libc(void) { return libc; }

void follow_libc(void) {
    if (!libc) return;
    process_environment = variable_of_libc("__environ");
    process_name = variable_of_libc("__progname");
}

Word auxiliary_value(Word type) {
    for (const ElfW(auxv_t) *entry = auxiliary_vector; entry->a_type != AT_NULL; entry++)
        if (entry->a_type == type) return entry->a_un.a_val;
    return 0;
}

const char *path_of_code(const void *code) {
    Dl_info found;
    return describe_address && describe_address(code, &found, NULL, 0) ? found.dli_fname : NULL;
}

Library library_of_code(const void *code) {
    Dl_info found;
    Library library;
    return describe_address && describe_address(code, &found, &library, RTLD_DL_LINKMAP) ? library : NULL;
}

/* dlopen would load it beside its caller, in the auditor's namespace. */
Library load_into_program(const char *path) { return open_in_space ? open_in_space(LM_ID_BASE, path, RTLD_NOW) : NULL; }
