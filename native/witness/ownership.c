#include "ownership.h"

#include "abi/cuda.h"
#include "events/event.h"

enum { PAGE_BITS = 12, ADDRESS_BITS = 48, REMEMBERED_PAGES = 1 << 14, HANDLE_SLOTS = 1 << 16, NEARBY_SLOTS = 32 };

/* Each of these is read and written whole. */
typedef union {
    struct {
        Word number : ADDRESS_BITS - PAGE_BITS;
        Word generation : 20;
        long owner : 8;
    };
    Word whole;
} Page;

typedef union {
    struct {
        Word handle : 56;
        Word owner : 8;
    };
    Word whole;
} Handle;

static const DecoyAnswers *decoys;
static Page pages[REMEMBERED_PAGES];
static Word generation;
static Handle handles[HANDLE_SLOTS];

void take_answers_from(const DecoyAnswers *answers) { decoys = answers; }

bool is_device_certain(const Call *call) { return !decoys || decoys->is_certain(call); }

int count_of_devices(Library driver) {
    if (decoys) return decoys->count();
    int (*get_count)(int *) = address_in(driver, "cuDeviceGetCount");
    int count;
    return get_count && get_count(&count) == CUDA_SUCCESS ? count : 0;
}

int current_device(Library driver) {
    if (decoys) return decoys->current();
    int (*get_device)(int *) = address_in(driver, "cuCtxGetDevice");
    int device;
    return get_device && get_device(&device) == CUDA_SUCCESS ? device : NO_ORDINAL;
}

/* This query succeeds for any address (documented), so it leaves no error in the driver's log. */
static int ask_for_owner(Library driver, Word address) {
    static const CUpointer_attribute wanted[] = {
        CU_POINTER_ATTRIBUTE_MEMORY_TYPE,
        CU_POINTER_ATTRIBUTE_IS_MANAGED,
        CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL,
    };
    int (*describe)(unsigned, const CUpointer_attribute *, void **, Word) =
        address_in(driver, "cuPointerGetAttributes");
    unsigned type = 0;
    unsigned is_managed = 0;
    int owner = NO_ORDINAL;
    void *answers[] = {&type, &is_managed, &owner};
    if (!describe || describe(COUNT(wanted), wanted, answers, address) != CUDA_SUCCESS || !type) return NOT_CUDA_MEMORY;
    if (decoys) owner = decoys->owner_of(address);
    return type == CU_MEMORYTYPE_DEVICE && !is_managed && owner >= 0 ? owner : ANY_DEVICES_MEMORY;
}

static size_t slot_for(Word key, size_t slots) { return (key * 0x9E3779B97F4A7C15 >> 32) % slots; }

void forget_memory(void) { __atomic_fetch_add(&generation, 1, __ATOMIC_RELAXED); }

int owner_of_memory(Library driver, Word address) {
    if (address >> 32 == 0 || address >> ADDRESS_BITS) return NOT_CUDA_MEMORY; /* a number, as most parameters are */
    Page page = {{address >> PAGE_BITS, __atomic_load_n(&generation, __ATOMIC_RELAXED), 0}};
    Word *slot = &pages[slot_for(page.number, REMEMBERED_PAGES)].whole;
    Page known = {.whole = __atomic_load_n(slot, __ATOMIC_RELAXED)};
    if (known.number == page.number && known.generation == page.generation) return (int)known.owner;
    page.owner = ask_for_owner(driver, address);
    __atomic_store_n(slot, page.whole, __ATOMIC_RELAXED);
    return (int)page.owner;
}

/* The driver refuses to give a device pointer for memory that the current context cannot reach (documented). */
static bool can_reach(Library driver, Word address, int device, int owner) {
    if (decoys) return decoys->has_access(device, owner);
    if (device != current_device(driver)) return true; /* it cannot be asked of another */
    int (*ask)(Word *, CUpointer_attribute, Word) = address_in(driver, "cuPointerGetAttribute");
    Word pointer;
    return ask(&pointer, CU_POINTER_ATTRIBUTE_DEVICE_POINTER, address) != CUDA_ERROR_INVALID_VALUE;
}

int unreachable_owner(Library driver, Word address, int device) {
    int owner = ask_for_owner(driver, address); /* what is remembered may since have been freed */
    return owner >= 0 && owner != device && !can_reach(driver, address, device, owner) ? owner : NO_ORDINAL;
}

static Word *nearby_slot(Word handle, size_t step) {
    return &handles[(slot_for(handle, HANDLE_SLOTS) + step) % HANDLE_SLOTS].whole;
}

static Word *slot_holding(Word handle) {
    for (size_t step = 0; handle && step < NEARBY_SLOTS; step++) {
        Word *slot = nearby_slot(handle, step);
        if ((Handle){.whole = __atomic_load_n(slot, __ATOMIC_RELAXED)}.handle == handle) return slot;
    }
    return NULL;
}

void forget_handle(Word handle) {
    Word *slot = slot_holding(handle);
    if (slot) __atomic_store_n(slot, 0, __ATOMIC_RELAXED);
}

/* Past some 40,000 live streams and events, a new one may find no slot. */
void note_handle(Word handle, int ordinal) {
    forget_handle(handle);
    if (decoys || ordinal == NO_ORDINAL) return;
    Word noted = (Handle){{handle, (Word)ordinal}}.whole;
    for (size_t step = 0; step < NEARBY_SLOTS; step++) {
        Word empty = 0;
        Word *slot = nearby_slot(handle, step);
        if (__atomic_compare_exchange_n(slot, &empty, noted, false, __ATOMIC_RELAXED, __ATOMIC_RELAXED)) return;
    }
    report_gap("a process had more CUDA streams and events than gpu-matrix can follow");
}

int owner_of_handle(Word handle) {
    if (decoys) return decoys->owner_of(handle);
    Word *slot = slot_holding(handle);
    return slot ? (int)(Handle){.whole = __atomic_load_n(slot, __ATOMIC_RELAXED)}.owner : NO_ORDINAL;
}
