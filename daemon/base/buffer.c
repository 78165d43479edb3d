#include "daemon/base/buffer.h"

#include <stdarg.h>
#include <stdio.h>
#include <sys/param.h>

void buffer_grow(struct buffer *buffer, size_t extra) {
    buffer->capacity = MAX(MAX(buffer->capacity * 2, buffer->size + extra), 128);
    buffer->data = xrealloc(buffer->data, buffer->capacity);
}

void buffer_free(struct buffer *buffer) {
    free(buffer->data);
    *buffer = (struct buffer){0};
}

void buffer_printf(struct buffer *buffer, const char *format, ...) {
    for (size_t room = 128;;) {
        va_list arguments;
        va_start(arguments, format);
        size_t size = vsnprintf(buffer_reserve(buffer, room), room, format, arguments);
        va_end(arguments);
        if (size < room) {
            buffer->size += size;
            return;
        }
        room = size + 1;
    }
}

/* Replies are mostly numbers, and printf would be most of their cost. */
void buffer_add_int(struct buffer *buffer, int64_t value) {
    char digits[20];
    char *first = digits + sizeof digits;
    uint64_t rest = value < 0 ? -(uint64_t)value : (uint64_t)value;
    do
        *--first = (char)('0' + rest % 10);
    while (rest /= 10);
    if (value < 0)
        *--first = '-';
    buffer_add(buffer, first, digits + sizeof digits - first);
}

void buffer_add_lines_as_list(struct buffer *buffer, struct slice lines) {
    size_t start = buffer->size;
    buffer_add(buffer, lines.data, lines.size);
    for (size_t at = start; at < buffer->size; at++)
        if (buffer->data[at] == '\n')
            buffer->data[at] = ',';
}

void buffer_drop_front(struct buffer *buffer, size_t size) {
    buffer->size -= size;
    if (size && buffer->size)
        memmove(buffer->data, buffer->data + size, buffer->size);
}

const char *buffer_text(struct buffer *buffer) {
    *buffer_reserve(buffer, 1) = '\0';
    return buffer->data;
}
