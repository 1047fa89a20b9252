/* One watcher for each API. Each returns the address that the program should get: a stub, or the real one. */
#pragma once
#include "audit/intercept.h"

#define SMI_VARIABLE "GPU_MATRIX_SMI"

void *watch_cuda(const Binding *);
void *watch_cuda_runtime(const Binding *);
void *watch_nvml(const Binding *);
void *watch_egl_vendor(const Binding *);
void *watch_egl_for_driver(const Binding *);
void *watch_glx_vendor(const Binding *);
void *watch_vulkan_driver(const Binding *);
void *watch_graphics_call(const Binding *);

/* These watch libc. */
void *watch_environment_change(const Binding *);
void *watch_environment_read(const Binding *);
void *watch_user_change(const Binding *);
void *watch_address_query(const Binding *);
void *watch_final_freeing(const Binding *);
void *watch_children(const Binding *);
bool starts_a_program(const char *name);
void *watch_driver_files(const Binding *);
bool takes_a_path(const char *name);
