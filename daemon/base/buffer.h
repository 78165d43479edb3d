/* Runs of bytes: a borrowed slice, and a growing buffer. A zeroed one of either is empty. */
#pragma once

#include "daemon/base/alloc.h"

#include <stdint.h>
#include <string.h>

struct slice {
    const char *data; /* NULL means absent, as opposed to empty */
    size_t size;
};

struct buffer {
    char *data;
    size_t size, capacity;
};

/* So that adding a literal compiles to a few stores. */
#define ALWAYS_INLINE static inline __attribute__((always_inline))
#define AUTO_BUFFER __attribute__((cleanup(buffer_free)))

void buffer_grow(struct buffer *buffer, size_t extra);
void buffer_free(struct buffer *buffer);
void buffer_printf(struct buffer *buffer, const char *format, ...) PRINTF_LIKE(2);
void buffer_add_int(struct buffer *buffer, int64_t value);
/* Adds lines with a comma in place of each newline, as the elements of a JSON array. */
void buffer_add_lines_as_list(struct buffer *buffer, struct slice lines);
void buffer_drop_front(struct buffer *buffer, size_t size);
/* The contents followed by a NUL; valid until the buffer next changes. */
const char *buffer_text(struct buffer *buffer);

/* Room for `extra` more bytes; the caller adds what it wrote to `size`. */
ALWAYS_INLINE char *buffer_reserve(struct buffer *buffer, size_t extra) {
    if (!buffer->data || buffer->capacity - buffer->size < extra)
        buffer_grow(buffer, extra);
    return buffer->data + buffer->size;
}

ALWAYS_INLINE void buffer_add(struct buffer *buffer, const void *data, size_t size) {
    if (size == 0)
        return;
    memcpy(buffer_reserve(buffer, size), data, size);
    buffer->size += size;
}

ALWAYS_INLINE void buffer_add_text(struct buffer *buffer, const char *text) {
    buffer_add(buffer, text, strlen(text));
}

ALWAYS_INLINE void buffer_add_char(struct buffer *buffer, char character) {
    buffer_add(buffer, &character, 1);
}

static inline struct slice buffer_slice(const struct buffer *buffer) {
    return (struct slice){buffer->data, buffer->size};
}

static inline struct slice slice_of(const char *text) {
    return (struct slice){text, text ? strlen(text) : 0};
}

/* Points the slice at a copy of its bytes, followed by a NUL, for slice_free to release. */
static inline void slice_own(struct slice *slice) {
    if (slice->data)
        slice->data = xmemdup(slice->data, slice->size);
}

static inline void slice_free(struct slice *slice) {
    if (slice->data)
        free((char *)slice->data);
    *slice = (struct slice){0};
}
