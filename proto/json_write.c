#include "proto/json_write.h"

#include "daemon/base/clock.h"

#include <resolv.h>
#include <stdio.h>
#include <unistr.h>

static bool is_plain(uint8_t byte) {
    return byte >= ' ' && byte < 0x7f && byte != '"' && byte != '\\';
}

static void write_character(struct buffer *out, ucs4_t character) {
    if (character == '"' || character == '\\')
        buffer_add(out, (char[]){'\\', (char)character}, 2);
    else if (character == '\n')
        buffer_add_text(out, "\\n");
    else if (character == '\t')
        buffer_add_text(out, "\\t");
    else if (character < 0xa0)
        buffer_printf(out, "\\u%04x", character);
    else
        out->size += u8_uctomb((uint8_t *)buffer_reserve(out, 4), character, 4);
}

void json_write_text(struct buffer *out, struct slice text) {
    const uint8_t *bytes = (const uint8_t *)text.data;
    buffer_add_char(out, '"');
    for (size_t at = 0; at < text.size;) {
        size_t start = at;
        while (at < text.size && is_plain(bytes[at]))
            at++;
        buffer_add(out, bytes + start, at - start);
        if (at < text.size) {
            ucs4_t character;
            at += u8_mbtouc(&character, bytes + at, text.size - at);
            write_character(out, character);
        }
    }
    buffer_add_char(out, '"');
}

void json_write_bytes(struct buffer *out, struct slice bytes) {
    const uint8_t *data = (const uint8_t *)bytes.data;
    if (bytes.size == 0 || (!memchr(data, 0, bytes.size) && !u8_check(data, bytes.size))) {
        json_write_text(out, bytes);
        return;
    }
    size_t room = bytes.size / 3 * 4 + 8;
    buffer_add_text(out, "{\"base64\":\"");
    out->size += b64_ntop(data, bytes.size, buffer_reserve(out, room), room);
    buffer_add_text(out, "\"}");
}

void json_write_real(struct buffer *out, double value) {
    char text[32];
    for (int digits = 15; digits <= 17; digits++) {
        snprintf(text, sizeof text, "%.*g", digits, value);
        if (strtod(text, NULL) == value)
            break;
    }
    buffer_add_text(out, text);
    if (!strpbrk(text, ".e"))
        buffer_add_text(out, ".0");
}

static void write_object(struct buffer *out, const json_t *object) {
    json_t *members = (json_t *)object;
    buffer_add_char(out, '{');
    void *first = json_object_iter(members);
    for (void *at = first; at; at = json_object_iter_next(members, at)) {
        if (at != first)
            buffer_add_char(out, ',');
        json_write_text(out,
                        (struct slice){json_object_iter_key(at), json_object_iter_key_len(at)});
        buffer_add_char(out, ':');
        json_write_value(out, json_object_iter_value(at));
    }
    buffer_add_char(out, '}');
}

void json_write_value(struct buffer *out, const json_t *value) {
    switch (json_typeof(value)) {
    case JSON_OBJECT:
        write_object(out, value);
        break;
    case JSON_ARRAY:
        buffer_add_char(out, '[');
        for (size_t i = 0; i < json_array_size(value); i++) {
            json_write_element(out);
            json_write_value(out, json_array_get(value, i));
        }
        buffer_add_char(out, ']');
        break;
    case JSON_STRING:
        json_write_text(out, (struct slice){json_string_value(value), json_string_length(value)});
        break;
    case JSON_INTEGER:
        buffer_add_int(out, json_integer_value(value));
        break;
    case JSON_REAL:
        json_write_real(out, json_real_value(value));
        break;
    case JSON_TRUE:
    case JSON_FALSE:
        buffer_add_text(out, json_is_true(value) ? "true" : "false");
        break;
    case JSON_NULL:
        buffer_add_text(out, "null");
        break;
    }
}

void json_write_time(struct buffer *out, int64_t time) {
    /* Nearly every time written falls in the same second as the one before. */
    static _Thread_local time_t second = -1;
    static _Thread_local char prefix[32];
    if (second != time / SECOND) {
        struct tm parts;
        second = time / SECOND;
        strftime(prefix, sizeof prefix, "\"%Y-%m-%dT%H:%M:%S.", gmtime_r(&second, &parts));
    }
    int ms = (int)(time % SECOND / MILLISECOND);
    buffer_add_text(out, prefix);
    buffer_add(out, (char[]){'0' + ms / 100, '0' + ms / 10 % 10, '0' + ms % 10, 'Z', '"'}, 5);
}
