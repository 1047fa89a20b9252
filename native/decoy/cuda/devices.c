/* The device list, and what each device says about itself and its peers. All but its identity is the real GPU's. */
#include <dlfcn.h>
#include <stdio.h>
#include <string.h>

#include "abi/cuda.h"
#include "current.h"
#include "device_properties.h"
#include "edges.h"
#include "handlers.h"
#include "owners.h"
#include "visible.h"

enum { BUS_ID_TEXT = sizeof "00000000:00:00.0" };

/* Returns the GPU that the call asked about, or NULL if it failed. */
static const Gpu *ask_about_gpu(Request *request) { return succeeds(request) ? gpu_at(request->ordinal) : NULL; }

void count_devices(Request *request) {
    int *count = pointer_at(request, 0);
    if (succeeds(request) && *count > 0) *count = visible_count();
}

void get_handle(Request *request) {
    CUdevice *device = pointer_at(request, 0);
    if (ask_about_gpu(request)) *device = request->ordinal;
}

void get_uuid(Request *request) {
    const Gpu *gpu = ask_about_gpu(request);
    if (gpu) memcpy(pointer_at(request, 0), gpu->uuid_bytes, UUID_BYTES);
}

/* The runtime numbers attributes as the driver does. */
void get_attribute(Request *request) {
    unsigned *value = pointer_at(request, 0);
    const Gpu *gpu = ask_about_gpu(request);
    if (!gpu) return;
    switch (number_at(request, 1)) {
    case CU_DEVICE_ATTRIBUTE_PCI_DOMAIN_ID: *value = gpu->pci.domain; break;
    case CU_DEVICE_ATTRIBUTE_PCI_BUS_ID: *value = gpu->pci.bus; break;
    case CU_DEVICE_ATTRIBUTE_PCI_DEVICE_ID: *value = gpu->pci.device; break;
    }
}

static PropertiesPci pci_of(const Gpu *gpu) {
    return (PropertiesPci){(int)gpu->pci.bus, (int)gpu->pci.device, (int)gpu->pci.domain};
}

/* The real GPU's values must be where we expect them, since a later CUDA may move them. */
static void replace(Request *request, size_t offset, const void *real, const void *shown, size_t bytes) {
    char *member = (char *)pointer_at(request, 0) + offset;
    if (memcmp(member, real, bytes) == 0) memcpy(member, shown, bytes);
    else report_limit(UNTRANSLATED_CALL, request->name);
}

void get_properties(Request *request) {
    const Gpu *gpu = ask_about_gpu(request);
    if (!gpu || gpu == real_gpu()) return;
    PropertiesPci real = pci_of(real_gpu());
    PropertiesPci shown = pci_of(gpu);
    replace(request, properties_layout(request->version)->pci, &real, &shown, sizeof shown);
    replace(request, PROPERTIES_UUID_OFFSET, real_gpu()->uuid_bytes, gpu->uuid_bytes, UUID_BYTES);
}

static void write_bus_id(const Gpu *gpu, char *text, size_t room) {
    snprintf(text, room, "%04X:%02X:%02X.0", gpu->pci.domain, gpu->pci.bus, gpu->pci.device);
}

void get_bus_id(Request *request) {
    const Gpu *gpu = ask_about_gpu(request);
    if (gpu && gpu != real_gpu()) write_bus_id(gpu, pointer_at(request, 0), (size_t)number_at(request, 1));
}

void find_by_bus_id(Request *request) {
    CUdevice *device = pointer_at(request, 0);
    const char *bus_id = pointer_at(request, 1);
    int position = bus_id ? gpu_on_bus(bus_id) : NO_GPU;
    if (position == NO_GPU) return;
    char real_bus_id[BUS_ID_TEXT];
    write_bus_id(real_gpu(), real_bus_id, sizeof real_bus_id);
    request->call->arguments[1] = (Word)real_bus_id;
    int ordinal = ordinal_at(position);
    if (!succeeds(request)) return;
    if (ordinal == NO_GPU) answer(request, CUDA_ERROR_INVALID_DEVICE);
    else *device = ordinal;
}

/* A context that is not on one of EGL's decoys, such as a window's, is on the real GPU. */
static int position_of_gl_context(void) {
    void *library = dlopen(DECOY_EGL, RTLD_LAZY | RTLD_NOLOAD);
    if (!library) return topology()->real_slot;
    int (*gl_gpu)(void) = dlsym(library, "gpu_matrix_decoy_gl_gpu");
    int position = gl_gpu();
    dlclose(library);
    return position == NO_GPU ? topology()->real_slot : position;
}

void get_gl_devices(Request *request) {
    CUdevice *devices = pointer_at(request, 1);
    if (!succeeds(request)) return;
    int ordinal = ordinal_at(position_of_gl_context());
    if (ordinal == NO_GPU) answer(request, CUDA_ERROR_NO_DEVICE);
    else if (devices && number_at(request, 2) > 0) devices[0] = ordinal;
}

/* A window system's objects are on the real GPU. */
void get_screen_device(Request *request) {
    CUdevice *device = pointer_at(request, 0);
    if (!succeeds(request)) return;
    int ordinal = ordinal_at(topology()->real_slot);
    if (ordinal == NO_GPU) answer(request, CUDA_ERROR_NO_DEVICE);
    else *device = ordinal;
}

/* Only this type of resource names its device. */
void get_resource(Request *request) {
    if (number_at(request, 2) == CU_DEV_RESOURCE_TYPE_WORKQUEUE_CONFIG) leave_untranslated(request);
}

/* "No" and the lowest rank of a link are both 0. */
void deny_peer(Request *request) {
    int *value = pointer_at(request, 0);
    if (!value || request->second_ordinal == NO_ORDINAL || request->ordinal == request->second_ordinal) return;
    *value = 0;
    answer(request, CUDA_SUCCESS);
}

void enable_peer(Request *request) {
    if (request->ordinal == NO_ORDINAL || request->ordinal == current_ordinal()) return;
    note_access(current_ordinal(), request->ordinal);
    report_limit(PEER_ACCESS, request->name);
    answer(request, CUDA_ERROR_PEER_ACCESS_UNSUPPORTED);
}
