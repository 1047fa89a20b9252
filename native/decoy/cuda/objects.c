/* Memory, streams and events: noting whose each is when it is made, and saying so when the program asks. */
#include "abi/cuda.h"
#include "abi/cuda_runtime.h"
#include "current.h"
#include "handlers.h"
#include "owners.h"
#include "primary.h"

/* Makes a call whose first argument receives a new object. Returns that, or 0. */
static Word create(Request *request) {
    const Word *made = pointer_at(request, 0);
    if (!succeeds(request)) return 0;
    if (is_runtime_call(request->name)) add_runtime_as_user(request, current_ordinal());
    return *made;
}

/* An object that we did not see being made, such as imported memory, is taken to be of the ordinal in use. */
static int ordinal_of_object(Word address) { return owner_of(address, likeliest_ordinal()); }

void allocate(Request *request) {
    Word start = create(request);
    note_owner(start, request->call->arguments[1], likeliest_ordinal());
}

void allocate_rows(Request *request) {
    const size_t *pitch = pointer_at(request, 1);
    size_t rows = request->call->arguments[3];
    Word start = create(request);
    if (start) note_owner(start, *pitch * rows, likeliest_ordinal());
}

/* The memory is on the stream's device, whichever is current (documented). */
void allocate_on_stream(Request *request) {
    const Word *arguments = request->call->arguments;
    note_owner(create(request), arguments[1], ordinal_of_object(arguments[2]));
}

/* The memory is on the pool's device (documented). If several ordinals were given that pool, the stream decides. */
void allocate_from_pool(Request *request) {
    const Word *arguments = request->call->arguments;
    Word pool = arguments[2];
    int of_stream = ordinal_of_object(arguments[3]);
    note_owner(create(request), arguments[1], has_several_owners(pool) ? of_stream : owner_of(pool, of_stream));
}

/* The new object is on the device that the call names, and needs no context on the current one. */
void create_at_location(Request *request) {
    void **made = pointer_at(request, 0);
    if (succeeds(request) && request->ordinal != NO_ORDINAL) note_handle(*made, request->ordinal);
}

void describe_mappable(Request *request) {
    CUmemAllocationProp *properties = pointer_at(request, 0);
    if (succeeds(request) && properties->location.type == CU_MEM_LOCATION_TYPE_DEVICE)
        properties->location.id = ordinal_of_object(request->call->arguments[1]);
}

void map_allocation(Request *request) {
    const Word *arguments = request->call->arguments;
    if (succeeds(request)) note_owner(arguments[0], arguments[1], ordinal_of_object(arguments[3]));
}

static void show_pointer_attribute(CUpointer_attribute attribute, void *value, Word address) {
    int *ordinal = value;
    void **context = value;
    if (attribute == CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL && *ordinal == TRUE_DEVICE)
        *ordinal = ordinal_of_object(address);
    if (attribute == CU_POINTER_ATTRIBUTE_CONTEXT) *context = shown_context(*context, ordinal_of_object(address));
}

void get_pointer_attribute(Request *request) {
    if (succeeds(request))
        show_pointer_attribute(number_at(request, 1), pointer_at(request, 0), request->call->arguments[2]);
}

void get_pointer_attributes(Request *request) {
    const CUpointer_attribute *attributes = pointer_at(request, 1);
    void **values = pointer_at(request, 2);
    if (!succeeds(request)) return;
    for (int n = 0; n < number_at(request, 0); n++)
        show_pointer_attribute(attributes[n], values[n], request->call->arguments[3]);
}

void describe_pointer(Request *request) {
    cudaPointerAttributes *attributes = pointer_at(request, 0);
    if (succeeds(request) && attributes->device == TRUE_DEVICE)
        attributes->device = ordinal_of_object(request->call->arguments[1]);
}

void create_handle(Request *request) {
    Word handle = create(request);
    note_handle((void *)handle, likeliest_ordinal());
}

void forget_object(Request *request) { forget_owner(request->call->arguments[0], 1); }

void forget_mapping(Request *request) { forget_owner(request->call->arguments[0], request->call->arguments[1]); }

/* The new object is made from the one in the second argument. */
void inherit_owner(Request *request) {
    void **made = pointer_at(request, 0);
    if (succeeds(request)) note_handle(*made, ordinal_of_object(request->call->arguments[1]));
}

void get_stream_context(Request *request) {
    void **context = pointer_at(request, 1);
    if (succeeds(request) && context)
        *context = shown_context(*context, ordinal_of_object(request->call->arguments[0]));
}

void get_stream_device(Request *request) {
    int *device = pointer_at(request, 1);
    if (succeeds(request)) *device = ordinal_of_object(request->call->arguments[0]);
}

/* The true device has one such pool or execution context, so every ordinal is given the same. */
void get_device_object(Request *request) {
    void **found = pointer_at(request, 0);
    if (succeeds(request) && request->ordinal != NO_ORDINAL) add_owner(*found, request->ordinal);
}

void get_execution_context_device(Request *request) {
    int *device = pointer_at(request, 0);
    Word context = request->call->arguments[1];
    if (!succeeds(request)) return;
    *device = ordinal_of_object(context);
    if (has_several_owners(context)) leave_untranslated(request);
}
