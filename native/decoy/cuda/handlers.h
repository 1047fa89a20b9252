/* The handlers that shared/decoy/calls.h names. */
#pragma once
#include "request.h"

typedef void Serve(Request *);

/* dispatch.c */
Serve pass_on, pass_copies, leave_untranslated;

/* start.c */
Serve read_variable, start, look_up, look_up_for_runtime, wrap_runtime_call;

/* devices.c */
Serve count_devices, get_handle, get_uuid, get_attribute, get_properties, get_bus_id, find_by_bus_id, get_gl_devices;
Serve get_screen_device, get_resource, deny_peer, enable_peer;

/* contexts.c */
Serve retain_primary, release_primary, reset_primary, get_primary_state, create_context, create_green_context;
Serve destroy_context, set_context, push_context, pop_context, get_context, get_context_device;

/* runtime.c */
Serve set_device, init_device, get_device, reset_device, use_device;
/* PyTorch asks about ten times for each launch, so a repeat is answered without the runtime. Returns whether it was. */
bool get_device_again(Call *);

/* objects.c */
Serve allocate, allocate_rows, allocate_on_stream, allocate_from_pool, create_at_location, map_allocation;
Serve describe_mappable, get_pointer_attribute, get_pointer_attributes, describe_pointer, create_handle, inherit_owner;
Serve get_stream_context, get_stream_device, get_device_object, get_execution_context_device;
Serve forget_object, forget_mapping;

/* nccl.c */
Serve join_nccl, join_nccl_with_all;
/* Returns what NCCL is told of one of its variables. `value` is the user's own, or NULL. */
const char *variable_for_nccl(const char *name, const char *value);
