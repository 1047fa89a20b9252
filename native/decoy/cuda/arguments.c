#include "arguments.h"

#include <string.h>

#include "current.h"
#include "device_properties.h"
#include "edges.h"
#include "owners.h"
#include "primary.h"
#include "visible.h"

static void note_ordinal(Request *request, int ordinal) {
    if (request->ordinal == NO_ORDINAL) request->ordinal = ordinal;
    else request->second_ordinal = ordinal;
}

static int true_device(Request *request, int ordinal) {
    if (!gpu_at(ordinal)) return ordinal;
    note_ordinal(request, ordinal);
    return TRUE_DEVICE;
}

static void translate_location(Request *request, CUmemLocation *location) {
    if (location->type == CU_MEM_LOCATION_TYPE_DEVICE) location->id = true_device(request, location->id);
    if (location->type == CU_MEM_LOCATION_TYPE_DEVICE_LOCALITY_DOMAIN) {
        unsigned char *device = (unsigned char *)&location->id; /* The domain is in the next byte. */
        *device = (unsigned char)true_device(request, *device);
    }
}

static void translate_packed_location(Request *request, Word *argument) {
    CUmemLocation location;
    memcpy(&location, argument, sizeof location);
    translate_location(request, &location);
    memcpy(argument, &location, sizeof location);
}

static void translate_context(Request *request, Word *argument) {
    if (!*argument) return;
    note_ordinal(request, ordinal_of_context((void *)*argument));
    *argument = (Word)true_context((void *)*argument);
}

/* All ordinals share the memory, so together they get the widest access that any of them is given. */
static void translate_access_list(Request *request, Word *arguments, Copy *copy) {
    const CUmemAccessDesc *list = (const CUmemAccessDesc *)arguments[0];
    size_t length = arguments[1];
    if (!list) return;
    if (length > COUNT(copy->access)) {
        report_limit(UNTRANSLATED_CALL, request->name);
        return;
    }
    size_t kept = 0;
    CUmemAccessDesc *of_true_device = NULL;
    for (size_t n = 0; n < length; n++) {
        CUmemAccessDesc entry = list[n];
        if (entry.location.type == CU_MEM_LOCATION_TYPE_DEVICE && entry.flags && gpu_at(entry.location.id))
            note_access(entry.location.id, owner_of(request->call->arguments[0], current_ordinal()));
        translate_location(request, &entry.location);
        bool is_true_device = entry.location.type == CU_MEM_LOCATION_TYPE_DEVICE && entry.location.id == TRUE_DEVICE;
        if (is_true_device && of_true_device) {
            of_true_device->flags |= entry.flags;
            continue;
        }
        if (is_true_device) of_true_device = &copy->access[kept];
        copy->access[kept++] = entry;
    }
    arguments[0] = (Word)copy->access;
    arguments[1] = kept;
}

/* `location` is the structure's member in the copy. */
static void translate_structure(Request *request, Word *argument, Copy *copy, size_t bytes, CUmemLocation *location) {
    if (!*argument) return;
    memcpy(copy, (const void *)*argument, bytes);
    translate_location(request, location);
    *argument = (Word)copy;
}

static void translate(Request *request, ArgumentKind kind, Word *argument, Copy *copy) {
    if (kind == DEVICE_OR_LOCATION) kind = request->version < CUDA_13 ? DEVICE : LOCATION;
    switch (kind) {
    case DEVICE: *argument = (Word)true_device(request, (int)*argument); break;
    case CONTEXT: translate_context(request, argument); break;
    case LOCATION: translate_packed_location(request, argument); break;
    case ACCESS_LIST: translate_access_list(request, argument, copy); break;
    case LOCATION_POINTER: translate_structure(request, argument, copy, sizeof copy->location, &copy->location); break;
    case POOL_PROPERTIES: translate_structure(request, argument, copy, sizeof copy->pool, &copy->pool.location); break;
    case ALLOCATION_PROPERTIES:
        translate_structure(request, argument, copy, sizeof copy->allocation, &copy->allocation.location);
        break;
    default: break;
    }
}

void translate_arguments(Request *request, const ArgumentKind kinds[MOST_ARGUMENTS], Copy *copy) {
    for (int n = 0; n < MOST_ARGUMENTS; n++)
        if (kinds[n] != _) translate(request, kinds[n], &request->call->arguments[n], copy);
}
