/* Keeps the witness from starving a program of static thread-local storage.
 *
 * With any audit library, glibc leaves a program's libraries about 1.6 KB of it, too little for jemalloc, rustc and
 * the sanitizers. Such a program is restarted with glibc.rtld.optional_static_tls raised, so a debugger sees one
 * more exec. Where glibc lacks that tunable (2.17), or the TLS is aligned to more than 64 bytes (32 on aarch64),
 * the program runs unchecked. One in valgrind cannot be restarted, and fails. */
#pragma once
#include "audit/symbols.h"

/* The loader's entry points call this for each library that the program starts with. It may restart the program. */
void make_room_for_tls(Library);
