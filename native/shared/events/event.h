/* The one writer of events for all the C. Their schema is src/gpu_matrix/journal/events.py.
 *
 *   Event event;
 *   if (!event_begin(&event, "cuda")) return;
 *   event_number(&event, "ordinal", 0);
 *   event_finish(&event);
 *
 * It needs no libc, leaves errno alone and keeps no descriptor, so threads, fork and _exit cannot hurt it. */
#pragma once
#include <stdbool.h>
#include <stddef.h>

#include "common.h"

enum { SHORT_EVENT_BYTES = 768 };

typedef struct {
    char *text; /* `short_text`, until the line outgrows it */
    size_t used;
    size_t capacity;
    bool is_cut; /* there was no memory for the rest */
    char short_text[SHORT_EVENT_BYTES];
} Event;

/* Starts an event with what all of them say of their process. Returns false outside a cell. Otherwise the event must
 * be finished. */
bool event_begin(Event *, const char *name);

/* A NULL value adds nothing. */
void event_text(Event *, const char *key, const char *value);
void event_number(Event *, const char *key, long value);
void event_flag(Event *, const char *key, bool value);
void event_uuid(Event *, const unsigned char bytes[UUID_BYTES]);

/* A list of [text, number] pairs. */
void event_begin_pairs(Event *, const char *key);
void event_pair(Event *, const char *text, long number);
void event_end_pairs(Event *);

/* Adds a `digest` of the members since `used` was `start`. If this process has written those before, it takes their
 * place. */
void event_abridge(Event *, size_t start);

/* Writes the event, unless this process has written the same one. Returns whether it was new. */
bool event_finish(Event *);

/* The two halves of event_finish, for members that must not make an event count as new. event_is_new releases a
 * repeat. Any other event must be written. */
bool event_is_new(Event *);
void event_write(Event *);

/* Says that something could not be watched. The reason is a clause, such as "a plug-in could not be patched". */
void report_gap(const char *reason);
