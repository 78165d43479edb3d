#include "daemon/base/escape.h"

#include <sys/param.h>
#include <unistr.h>

void escape_add_where(struct buffer *out, struct slice text, bool (*is_escaped)(uint32_t)) {
    const uint8_t *bytes = (const uint8_t *)text.data;
    for (size_t at = 0; at < text.size;) {
        ucs4_t character;
        int size = u8_mbtoucr(&character, bytes + at, text.size - at);
        if (size < 0)
            buffer_printf(out, "\\x%02x", bytes[at]);
        else if (!is_escaped(character))
            buffer_add(out, bytes + at, size);
        else if (character == '\n' || character == '\t' || character == '\r')
            buffer_add_text(out, character == '\n' ? "\\n" : character == '\t' ? "\\t" : "\\r");
        else
            buffer_printf(out, character > 0xffff ? "\\U%08x" : "\\u%04x", character);
        at += MAX(size, 1);
    }
}

static bool steers_terminals(uint32_t character) {
    return character < ' ' || (character >= 0x7f && character < 0xa0) ||
           (character >= 0x2028 && character <= 0x202e) ||
           (character >= 0x2066 && character <= 0x2069);
}

void escape_add(struct buffer *out, struct slice text) {
    escape_add_where(out, text, steers_terminals);
}
