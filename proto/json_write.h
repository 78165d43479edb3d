/* Appends compact JSON to a buffer without building a tree. What comes out is always valid UTF-8
 * and free of control characters. */
#pragma once

#include "daemon/base/buffer.h"

#include <jansson.h>
#include <stdbool.h>

/* A string for people to read: bytes that are not UTF-8 become U+FFFD. */
void json_write_text(struct buffer *out, struct slice text);
/* Exact bytes: a string, or {"base64": ...} where they are not UTF-8 or hold a NUL. */
void json_write_bytes(struct buffer *out, struct slice bytes);
/* A real is written with the fewest digits that read back as the same number. */
void json_write_value(struct buffer *out, const json_t *value);
void json_write_real(struct buffer *out, double value);
/* Wall-clock microseconds as RFC 3339, in UTC, to the millisecond. */
void json_write_time(struct buffer *out, int64_t time);

/* Starts a member of the open object, with a comma if one is due. `name` is not escaped. */
ALWAYS_INLINE void json_write_key(struct buffer *out, const char *name) {
    if (out->data[out->size - 1] != '{')
        buffer_add_char(out, ',');
    buffer_add_char(out, '"');
    buffer_add_text(out, name);
    buffer_add_text(out, "\":");
}

/* Starts an element of the array being written. */
ALWAYS_INLINE void json_write_element(struct buffer *out) {
    if (out->data[out->size - 1] != '[')
        buffer_add_char(out, ',');
}

ALWAYS_INLINE void json_member_int(struct buffer *out, const char *name, int64_t value) {
    json_write_key(out, name);
    buffer_add_int(out, value);
}

ALWAYS_INLINE void json_member_bool(struct buffer *out, const char *name, bool value) {
    json_write_key(out, name);
    buffer_add_text(out, value ? "true" : "false");
}

/* The members below are left out when their value is NULL or zero. */
ALWAYS_INLINE void json_member_text(struct buffer *out, const char *name, const char *text) {
    if (text) {
        json_write_key(out, name);
        json_write_text(out, slice_of(text));
    }
}

ALWAYS_INLINE void json_member_raw(struct buffer *out, const char *name, struct slice json) {
    if (json.data) {
        json_write_key(out, name);
        buffer_add(out, json.data, json.size);
    }
}

ALWAYS_INLINE void json_member_time(struct buffer *out, const char *name, int64_t time) {
    if (time) {
        json_write_key(out, name);
        json_write_time(out, time);
    }
}
