#include "proto/json_read.h"

#include "daemon/base/clock.h"
#include "proto/limits.h"

#include <ctype.h>
#include <resolv.h>
#include <stdio.h>

/* jansson's tree can be 78 times the size of its text, so the shape is measured before parsing. */
static bool within_limits(struct slice text, json_error_t *error) {
    int depth = 0, values = 0;
    for (size_t at = 0; at < text.size; at++) {
        char byte = text.data[at];
        if (byte == '"') {
            while (++at < text.size && text.data[at] != '"')
                at += text.data[at] == '\\';
        } else if (byte == ']' || byte == '}') {
            depth--;
        } else if (byte == ',' || byte == '[' || byte == '{') {
            depth += byte != ',';
            if (depth > LIMIT_JSON_DEPTH || ++values > LIMIT_JSON_VALUES)
                break;
        }
    }
    if (depth <= LIMIT_JSON_DEPTH && values <= LIMIT_JSON_VALUES)
        return true;
    *error = (json_error_t){0};
    if (depth > LIMIT_JSON_DEPTH)
        snprintf(error->text, sizeof error->text, "nesting is deeper than the limit of %d levels",
                 LIMIT_JSON_DEPTH);
    else
        snprintf(error->text, sizeof error->text, "it holds more than the limit of %d values",
                 LIMIT_JSON_VALUES);
    return false;
}

json_t *json_read(struct slice text, json_error_t *error, bool *too_large) {
    bool fits = text.size <= 2 * LIMIT_JSON_DEPTH || within_limits(text, error);
    if (too_large)
        *too_large = !fits;
    if (!fits)
        return NULL;
    return json_loadb(text.data ? text.data : "", text.size,
                      JSON_REJECT_DUPLICATES | JSON_DECODE_ANY | JSON_ALLOW_NUL, error);
}

bool json_read_bytes(const json_t *value, struct buffer *out) {
    if (json_is_string(value)) {
        buffer_add(out, json_string_value(value), json_string_length(value));
        return true;
    }
    const json_t *encoded = json_object_get(value, "base64");
    size_t room = json_string_length(encoded);
    if (!json_is_string(encoded) || json_object_size(value) != 1 ||
        strlen(json_string_value(encoded)) != room)
        return false;
    int size = b64_pton(json_string_value(encoded), (u_char *)buffer_reserve(out, room), room);
    if (size < 0)
        return false;
    out->size += size;
    return true;
}

bool json_read_time(const char *text, int64_t *time) {
    struct tm parts = {0}, zone = {0};
    const char *rest = strptime(text, "%Y-%m-%d", &parts);
    if (!rest || !*rest || !strchr("Tt ", *rest) || !(rest = strptime(rest + 1, "%T", &parts)))
        return false;
    int64_t fraction = 0, unit = SECOND;
    if (*rest == '.')
        while (isdigit((unsigned char)*++rest))
            fraction += (*rest - '0') * (unit /= 10);
    rest = *rest == 'z' ? rest + 1 : strptime(rest, "%z", &zone);
    int day = parts.tm_mday;
    time_t seconds = timegm(&parts) - zone.tm_gmtoff;
    /* timegm turns 30 February into March. */
    if (!rest || *rest || parts.tm_mday != day || seconds < 0)
        return false;
    *time = seconds * SECOND + fraction;
    return true;
}
