#include "event.h"

#include "delivery.h"
#include "kernel.h"
#include "process.h"
#include "repeats.h"
#include "text.h"

enum { GROWTH = 16 };

static void release(Event *event) {
    if (event->text != event->short_text) unmap_memory(event->text, event->capacity);
}

static void grow(Event *event) {
    char *larger = map_memory(event->capacity * GROWTH);
    if (!larger) {
        event->is_cut = true;
        return;
    }
    for (size_t n = 0; n < event->used; n++) larger[n] = event->text[n];
    release(event);
    event->text = larger;
    event->capacity *= GROWTH;
}

static void append_byte(Event *event, char byte) {
    if (event->used == event->capacity && !event->is_cut) grow(event);
    if (!event->is_cut) event->text[event->used++] = byte;
}

static void append(Event *event, const char *text) {
    for (; *text; text++) append_byte(event, *text);
}

static void append_quoted(Event *event, const char *text) {
    static const char hexadecimal[] = "0123456789abcdef";
    append_byte(event, '"');
    for (; *text; text++) {
        unsigned char byte = (unsigned char)*text;
        if (byte < ' ' || byte == '"' || byte == '\\') {
            append(event, "\\u00");
            append_byte(event, hexadecimal[byte / 16]);
            append_byte(event, hexadecimal[byte % 16]);
        } else {
            append_byte(event, *text);
        }
    }
    append_byte(event, '"');
}

static void append_number(Event *event, long number) {
    char digits[NUMBER_TEXT];
    size_t magnitude = (size_t)number;
    if (number < 0) {
        append_byte(event, '-');
        magnitude = -magnitude;
    }
    append(event, format_number(magnitude, digits));
}

static void append_key(Event *event, const char *key) {
    append_byte(event, event->used ? ',' : '{');
    append_quoted(event, key);
    append_byte(event, ':');
}

void event_text(Event *event, const char *key, const char *value) {
    if (!value) return;
    append_key(event, key);
    append_quoted(event, value);
}

void event_number(Event *event, const char *key, long value) {
    append_key(event, key);
    append_number(event, value);
}

void event_flag(Event *event, const char *key, bool value) {
    append_key(event, key);
    append(event, value ? "true" : "false");
}

void event_uuid(Event *event, const unsigned char bytes[UUID_BYTES]) {
    char text[UUID_TEXT];
    format_uuid(bytes, text);
    event_text(event, "uuid", text);
}

void event_begin_pairs(Event *event, const char *key) {
    append_key(event, key);
    append_byte(event, '[');
}

void event_pair(Event *event, const char *text, long number) {
    bool is_first = event->text[event->used - 1] == '[';
    append(event, is_first ? "[" : ",[");
    append_quoted(event, text);
    append_byte(event, ',');
    append_number(event, number);
    append_byte(event, ']');
}

void event_end_pairs(Event *event) { append_byte(event, ']'); }

void event_abridge(Event *event, size_t start) {
    long digest = (long)hash_of(event->text + start, event->used - start);
    const long identity[] = {process_id(), digest};
    if (is_repeat((const char *)identity, sizeof identity)) event->used = start;
    event_number(event, "digest", digest);
}

static void add_environment(Event *event) {
    bool has_locked = lock_environment();
    const char *test = process_variable(TEST_VARIABLE);
    if (!test) test = process_variable("PYTEST_CURRENT_TEST");
    event_text(event, "mask", process_variable(MASK_VARIABLE));
    event_text(event, "test", test);
    event_text(event, "scope", process_variable(SCOPE_VARIABLE));
    unlock_environment(has_locked);
}

bool event_begin(Event *event, const char *name) {
    if (!has_events_file()) return false;
    event->text = event->short_text;
    event->used = 0;
    event->capacity = sizeof event->short_text;
    event->is_cut = false;
    event_text(event, "event", name);
    event_number(event, "pid", process_id()); /* so a forked child's events are no repeats of its parent's */
    event_flag(event, "main_thread", on_main_thread());
    event_text(event, "program", process_name ? *process_name : NULL);
    add_environment(event);
    return true;
}

bool event_is_new(Event *event) {
    if (!is_repeat(event->text, event->used)) return true;
    release(event);
    return false;
}

void event_write(Event *event) {
    static const char no_memory[] = "{\"event\":\"blind\",\"reason\":\"a process had no memory for an event\"}\n";
    append(event, "}\n");
    if (event->is_cut) {
        deliver(no_memory, length_of(no_memory));
    } else {
        deliver(event->text, event->used);
    }
    release(event);
}

bool event_finish(Event *event) {
    if (!event_is_new(event)) return false;
    event_write(event);
    return true;
}

void report_gap(const char *reason) {
    Event event;
    if (!event_begin(&event, "blind")) return;
    event_text(&event, "reason", reason);
    event_finish(&event);
}
