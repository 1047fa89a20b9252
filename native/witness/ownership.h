/* Which CUDA ordinal is current, and whose memory, streams and events are. On a decoy host only the decoys know.
 * Nothing here takes a lock, since it is asked at every launch. */
#pragma once
#include "decoy/bridge.h"

/* What owner_of_memory returns beside an ordinal. */
enum { NOT_CUDA_MEMORY = -1, ANY_DEVICES_MEMORY = -2 };

void take_answers_from(const DecoyAnswers *);

/* Each takes the driver to ask. */
int count_of_devices(Library);
int current_device(Library); /* or NO_ORDINAL */
int owner_of_memory(Library, Word address);

/* Returns the ordinal whose memory this is, if kernels of `device` cannot reach it, and otherwise NO_ORDINAL. */
int unreachable_owner(Library, Word address, int device);

/* Memory is about to be allocated, perhaps where another device's was. */
void forget_memory(void);

/* For streams and events. owner_of_handle returns NO_ORDINAL for one that was not seen being made. */
void note_handle(Word handle, int ordinal);
void forget_handle(Word handle);
int owner_of_handle(Word handle);

/* Returns false if the caller may have chosen its device out of our sight. This is slow. */
bool is_device_certain(const Call *);
