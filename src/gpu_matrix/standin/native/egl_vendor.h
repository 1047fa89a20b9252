/* A libglvnd vendor that shows the profile's EGL list over one display of another vendor. */
#pragma once
#include "abi/egl.h"
#include "topology.h"

/* Supplied by egl_simulated.c or egl_decoy.c. */
const char *inner_library(void);
bool stands_aside(void); /* whether this process gets the vendor beneath as it is */
EGLDisplay open_inner_display(const GlvndImports *inner, const EGLAttrib *attributes);
/* Starts CUDA, as the real query does (measured). Returns the GPU's ordinal, or NO_GPU. */
int cuda_ordinal(const GlvndImports *inner, int gpu);
/* The device beneath that answers for this GPU in full, if there is one. */
EGLDevice inner_device(const GlvndImports *inner, int gpu);

/* egl_display.c */
extern GlvndImports inner;
extern bool context_was_made;
const EglEntry *entry_of_device(EGLDevice);
const EglEntry *current_entry(void);
EGLDevice device_of_entry(const EglEntry *);
bool answer(EGLint error); /* sets the thread's EGL error; true for EGL_SUCCESS */

/* egl_identity.c: the calls that say which GPU an entry is. NULL for any other name. */
void *identity_call(const char *name);
const char *vendor_of(const EglEntry *);
