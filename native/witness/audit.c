/* The witness: an LD_AUDIT library that records which GPU each context lands on. These are the loader's entry
 * points, which rtld-audit(7) describes. It holds its lock during all of them but a lazy la_symbind.
 *
 * The witness links no libc. An audit library lives in its own link namespace, where a second libc would hold a
 * stale environment, cost start-up time and know nothing of the program's threads.
 *
 * To debug it, build with symbols (`python hatch_build.py /tmp/build witness`), make an empty file of events, and
 * run a program with LD_AUDIT and GPU_MATRIX_EVENTS naming the two. Under gdb, use `set environment`, so that gdb
 * itself is not watched. LD_DEBUG=bindings shows what the loader offers. With no libc it cannot print, so write an
 * event. */
#include "audit/hooks.h"
#include "audit/libraries.h"
#include "audit/program.h"
#include "audit/references.h"
#include "decoys.h"
#include "events/event.h"
#include "loading.h"
#include "python.h"
#include "python_site.h"
#include "static_tls.h"
#include "touch.h"

enum { NEWEST_AUDIT_VERSION = 2 };

static bool has_started; /* the program's own libraries are all loaded */

static bool has_watched_functions(Library library) {
    if (is_learning() && (is_cuda_runtime(library) || is_graphics_loader(library) || is_transport(library)))
        return true;
    if (has_decoy_calls(library) || wraps_file_calls(library)) return true;
    return is_cuda(library) || is_nvml(library) || is_libc(library) || is_libdl(library);
}

/* On aarch64, a loader with the first version of this interface loses the register that says where a large result
 * goes (glibc bug 26643), and programs crash under any audit library (measured). Returning 0 unloads the witness. */
EXPORT unsigned la_version(unsigned version) {
    if (version >= NEWEST_AUDIT_VERSION) return NEWEST_AUDIT_VERSION;
#if defined(__aarch64__)
    report_gap("on aarch64, this glibc crashes any program that is watched. Use glibc 2.35 or later, as in Ubuntu "
               "22.04, or that of RHEL 8 or 9");
    return 0;
#else
    return version;
#endif
}

/* dlsym reaches la_symbind when either side is flagged, a linked call only when both are. */
EXPORT unsigned la_objopen(struct link_map *library, Lmid_t space, uintptr_t *cookie) {
    *cookie = (uintptr_t)library;
    borrow_from(library, space);
    if (!has_started) make_room_for_tls(library);
    notice_python(library);
    if (!has_started) notice_python_for_site(library);
    note_library(library);
    expect_references(library, has_started);
    return has_watched_functions(library) ? LA_FLG_BINDFROM | LA_FLG_BINDTO : LA_FLG_BINDFROM;
}

/* At start-up, though not in dlopen, the libraries are relocated by the time that the list is consistent. */
EXPORT void la_activity(UNUSED uintptr_t *cookie, unsigned activity) {
    if (has_started || activity != LA_ACT_CONSISTENT) return;
    has_started = true;
    note_program();
    follow_libc();
    hook_new_references();
}

EXPORT void la_preinit(UNUSED uintptr_t *cookie) { offer_site_to_python(); }

EXPORT unsigned la_objclose(uintptr_t *cookie) {
    Library library = (Library)*cookie;
    forget_references(library);
    forget_python(library);
    retire_hooks(library);
    return 0;
}

EXPORT uintptr_t la_symbind64(Elf64_Sym *symbol, UNUSED unsigned index, uintptr_t *from, uintptr_t *to, unsigned *flags,
                              const char *name) {
    if (*flags & LA_SYMB_DLSYM && has_started) hook_new_references();
    if (!is_function(symbol)) return symbol->st_value;
    return (uintptr_t)hook(&(Binding){(Library)*from, (Library)*to, name, (void *)symbol->st_value});
}
