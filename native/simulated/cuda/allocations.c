/* The list of allocations. Device memory is a range of one sparse memory file, so other processes can map it. */
#include <fcntl.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include "../memory_file.h"
#include "driver.h"

enum { FILE_ALIGNMENT = 1 << 16 }; /* a multiple of any page size */

static Allocation *allocations;

size_t round_up(size_t size, size_t unit) { return (size + unit - 1) / unit * unit; }

int memory_file(void) {
    static int file = -1;
    if (file < 0) file = create_memory_file("gpu-matrix device memory");
    return file;
}

Allocation *allocation_at(CUdeviceptr address) {
    for (Allocation *each = allocations; each; each = each->next)
        if (address >= each->address && address - each->address < each->size) return each;
    return NULL;
}

/* For the code that computes PyTorch's operators in place of kernels. Returns NULL if the address is not ours. */
EXPORT char *simulated_bytes_at(CUdeviceptr address) {
    HOLD_LOCK();
    const Allocation *found = allocation_at(address);
    return found ? found->bytes + (address - found->address) : NULL;
}

CUresult keep_allocation(Allocation described, Allocation **out) {
    Allocation *kept = malloc(sizeof *kept);
    REQUIRE(kept, CUDA_ERROR_OUT_OF_MEMORY);
    *kept = described;
    if (!kept->context) kept->context = current_context();
    kept->id = next_id();
    kept->next = allocations;
    allocations = kept;
    *out = kept;
    return CUDA_SUCCESS;
}

/* A mapping must begin on a page, and external memory need not. */
static size_t lead_in(const Allocation *allocation) { return allocation->file_offset % FILE_ALIGNMENT; }

/* The program gets an address that it cannot read. The bytes are mapped at another. */
CUresult map_device_memory(int file, Allocation described, Allocation **out) {
    void *address = mmap(NULL, described.size, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    REQUIRE(address != MAP_FAILED, CUDA_ERROR_OUT_OF_MEMORY);
    described.address = (CUdeviceptr)address;
    size_t lead = lead_in(&described);
    char *mapped = mmap(NULL, lead + described.size, PROT_READ | PROT_WRITE, MAP_SHARED, file,
                        (off_t)(described.file_offset - lead));
    if (mapped == MAP_FAILED) {
        munmap(address, described.size);
        return CUDA_ERROR_OUT_OF_MEMORY;
    }
    described.bytes = mapped + lead;
    return keep_allocation(described, out);
}

static CUresult allocate_on_device(Context *context, size_t size, Allocation **out) {
    static size_t file_size;
    CUdevice device = context->device;
    REQUIRE(size <= bytes_free(device), CUDA_ERROR_OUT_OF_MEMORY);
    Allocation described = {.size = size, .kind = DEVICE_MEMORY, .context = context, .file_offset = file_size};
    file_size += round_up(size, FILE_ALIGNMENT);
    REQUIRE(ftruncate(memory_file(), (off_t)file_size) == 0, CUDA_ERROR_OUT_OF_MEMORY);
    TRY(map_device_memory(memory_file(), described, out));
    count_bytes(device, (long long)size);
    return CUDA_SUCCESS;
}

CUresult allocate(Context *context, size_t size, MemoryKind kind, Allocation **out) {
    REQUIRE(size, CUDA_ERROR_INVALID_VALUE);
    if (kind == DEVICE_MEMORY) return allocate_on_device(context, size, out);
    char *bytes = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    REQUIRE(bytes != MAP_FAILED, CUDA_ERROR_OUT_OF_MEMORY);
    Allocation described = {
        .address = (CUdeviceptr)bytes, .bytes = bytes, .size = size, .kind = kind, .context = context};
    return keep_allocation(described, out);
}

static void return_to_device(const Allocation *gone) {
    count_bytes(gone->context->device, -(long long)gone->size);
    off_t length = (off_t)round_up(gone->size, FILE_ALIGNMENT);
    fallocate(memory_file(), FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, (off_t)gone->file_offset, length);
}

void release(Allocation *gone) {
    Allocation **link = &allocations;
    while (*link != gone) link = &(*link)->next;
    *link = gone->next;
    if (gone->kind == DEVICE_MEMORY) return_to_device(gone);
    if (gone->kind != REGISTERED_MEMORY) munmap(gone->bytes - lead_in(gone), gone->size + lead_in(gone));
    if (gone->address != (CUdeviceptr)gone->bytes) munmap((void *)gone->address, gone->size);
    free(gone);
}

void release_all_of(const Context *context) {
    Allocation *each = allocations;
    while (each) {
        Allocation *next = each->next;
        if (each->context == context) release(each);
        each = next;
    }
}
