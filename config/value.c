#include "config/value.h"

#include "config/pattern.h"
#include "config/spelling.h"
#include "proto/json_read.h"
#include "proto/json_write.h"

#include <ctype.h>
#include <math.h>
#include <sys/param.h>
#include <unistr.h>

enum {
    SCALAR_BYTES = 128, /* of a number or a bool given as a string */
    LISTED_CHOICES = 20,
};

static struct slice string_slice(const json_t *string) {
    return (struct slice){json_string_value(string), json_string_length(string)};
}

static bool refuse_text(struct conversion *conversion, struct slice text, const char *cause) {
    spelling_add_excerpt(conversion->error, text);
    buffer_printf(conversion->error, " %s", cause);
    return false;
}

static void add_json(struct buffer *error, const json_t *value) {
    if (json_is_string(value))
        spelling_add_excerpt(error, string_slice(value));
    else if (json_is_array(value) || json_is_object(value))
        buffer_add_text(error, json_is_array(value) ? "an array" : "an object");
    else
        json_write_value(error, value);
}

static bool refuse_type(struct conversion *conversion, const json_t *value, const char *expected) {
    buffer_printf(conversion->error, "expected %s, not ", expected);
    add_json(conversion->error, value);
    return false;
}

static bool add_choices(struct conversion *conversion, const json_t *choices) {
    for (size_t i = 0; i < MIN(json_array_size(choices), LISTED_CHOICES); i++) {
        buffer_add_text(conversion->error, i ? ", " : " ");
        add_json(conversion->error, json_array_get(choices, i));
    }
    if (json_array_size(choices) > LISTED_CHOICES)
        buffer_add_text(conversion->error, ", ...");
    return false;
}

/* A long double holds any int64_t exactly. */
static long double exact(const json_t *number) {
    return json_is_integer(number) ? (long double)json_integer_value(number)
                                   : json_real_value(number);
}

static bool check_bounds(const struct param_config *param, long double amount, const char *what,
                         struct conversion *conversion) {
    bool low = param->min && amount < exact(param->min);
    if (!low && !(param->max && amount > exact(param->max)))
        return true;
    buffer_printf(conversion->error, "%s must be at %s ", what, low ? "least" : "most");
    json_write_value(conversion->error, low ? param->min : param->max);
    return false;
}

static bool climbs(struct slice path) {
    for (const char *at = path.data, *end = at + path.size, *slash; at < end; at = slash + 1) {
        slash = memchr(at, '/', end - at) ?: end;
        if (slash - at == 2 && at[0] == '.' && at[1] == '.')
            return true;
    }
    return false;
}

static size_t count_characters(struct slice text) {
    return u8_mbsnlen((const uint8_t *)text.data, text.size);
}

static bool check_text(const struct param_config *param, struct slice text,
                       struct conversion *conversion) {
    if (param->type == PARAM_STRING && (param->min || param->max) &&
        !check_bounds(param, count_characters(text), "the length", conversion))
        return false;
    if (param->choices && !json_object_getn(param->choice_set, text.data, text.size))
        return refuse_text(conversion, text, "is not one of") ||
               add_choices(conversion, param->choices);
    if (param->regex && param->type == PARAM_PATH && climbs(text))
        return refuse_text(conversion, text,
                           "holds `..`, which could lead outside the pattern; give the full path");
    if (param->regex && !pattern_matches(param->regex, text)) {
        refuse_text(conversion, text, "does not match the pattern ");
        spelling_add_visible(conversion->error, slice_of(param->pattern));
        return false;
    }
    if (param->refuses_dash && text.size && text.data[0] == '-')
        return refuse_text(
            conversion, text,
            "starts with a dash, which the command would take for an option; to "
            "permit that, the task needs allow_dash on this param, or `--` before it");
    return true;
}

static bool convert_text(const struct param_config *param, const json_t *value,
                         struct conversion *conversion) {
    AUTO_BUFFER struct buffer decoded = {0}, resolved = {0};
    struct slice text = string_slice(value);
    if (!text.data) {
        if (!json_read_bytes(value, &decoded))
            return refuse_type(conversion, value, "a string");
        text = (struct slice){buffer_text(&decoded), decoded.size};
    }
    if (param->type == PARAM_PATH && text.size && text.data[0] != '/') {
        spelling_add_path(&resolved, conversion->cwd, text);
        text = buffer_slice(&resolved);
    }
    conversion->holds_nul |= memchr(text.data, 0, text.size) != NULL;
    if (param->type == PARAM_PATH && (text.size == 0 || conversion->holds_nul))
        return refuse_text(conversion, text, "is not a path");
    if (!check_text(param, text, conversion))
        return false;
    conversion->string_count++;
    conversion->total_bytes += text.size;
    conversion->longest_bytes = MAX(conversion->longest_bytes, text.size);
    json_write_bytes(conversion->out, text);
    return true;
}

static char first_visible(const json_t *string) {
    const char *text = json_string_value(string);
    return text ? text[strspn(text, " \t\r\n")] : '\0';
}

static json_t *parse_list(const json_t *value) {
    json_error_t error;
    json_auto_t *list =
        first_visible(value) == '[' ? json_read(string_slice(value), &error, NULL) : NULL;
    for (size_t i = 0; i < json_array_size(list); i++)
        if (!json_is_string(json_array_get(list, i)))
            return NULL;
    return json_incref(list);
}

static bool convert_list(const struct param_config *param, const json_t *value,
                         struct conversion *conversion) {
    json_auto_t *parsed = parse_list(value);
    const json_t *list = parsed ?: json_is_array(value) ? value : NULL;
    size_t count = list ? json_array_size(list) : 1;
    conversion->was_parsed = parsed;
    if (!check_bounds(param, count, "the number of items", conversion))
        return false;
    buffer_add_char(conversion->out, '[');
    for (size_t i = 0; i < count; i++) {
        json_write_element(conversion->out);
        if (!convert_text(param, list ? json_array_get(list, i) : value, conversion))
            return false;
    }
    buffer_add_char(conversion->out, ']');
    return true;
}

/* A short string without the blanks around it, such as the CR of a line; otherwise "". */
static const char *trim(const json_t *value, char *room) {
    struct slice text = string_slice(value);
    if (!text.data || text.size >= SCALAR_BYTES || strlen(text.data) != text.size)
        return "";
    while (text.size && isspace((unsigned char)text.data[text.size - 1]))
        text.size--;
    memcpy(room, text.data, text.size);
    room[text.size] = '\0';
    return room + strspn(room, " \t\r\n");
}

static bool convert_bool(const json_t *value, struct conversion *conversion) {
    char room[SCALAR_BYTES];
    bool flag = json_is_true(value);
    if (!json_is_boolean(value) && !spelling_parse_bool(trim(value, room), &flag))
        return refuse_type(conversion, value, "true or false");
    buffer_add_text(conversion->out, flag ? "true" : "false");
    return true;
}

/* strtod alone would also take hexadecimal, inf and nan. */
static bool parse_real(const char *text, double *real) {
    char *end;
    *real = strtod(text, &end);
    return end != text && !*end && !text[strspn(text, "+-.0123456789eE")] && isfinite(*real);
}

static bool convert_number(const struct param_config *param, const json_t *value,
                           struct conversion *conversion) {
    char room[SCALAR_BYTES];
    const char *text = trim(value, room);
    int64_t integer = json_integer_value(value);
    double real = json_real_value(value);
    bool is_integer = json_is_integer(value) || spelling_parse_int(text, &integer);
    bool is_real = !is_integer && (json_is_real(value) || parse_real(text, &real));
    /* From 2^53 on, a real may already have lost digits. */
    if (param->type == PARAM_INT && json_is_real(value) && real == trunc(real) &&
        fabs(real) < 0x1p53) {
        is_integer = true;
        integer = (int64_t)real;
    }
    if (!is_integer && !(is_real && param->type == PARAM_NUMBER))
        return refuse_type(conversion, value,
                           param->type == PARAM_INT ? "a whole number (of at most 64 bits)"
                                                    : "a number, such as 3 or 0.25");
    long double amount = is_integer ? (long double)integer : real;
    bool chosen = !param->choices;
    for (size_t i = 0; !chosen && i < json_array_size(param->choices); i++)
        chosen = exact(json_array_get(param->choices, i)) == amount;
    if (!chosen) {
        buffer_add_text(conversion->error, "the value must be one of");
        return add_choices(conversion, param->choices);
    }
    if (is_integer)
        buffer_add_int(conversion->out, integer);
    else
        json_write_real(conversion->out, real);
    return check_bounds(param, amount, "the value", conversion);
}

static bool looks_like_json(const json_t *string) {
    json_error_t error;
    char first = first_visible(string);
    json_auto_t *parsed = json_read(string_slice(string), &error, NULL);
    return parsed || first == '{' || first == '[';
}

/* The command line sends only strings, so a string that is JSON stands for what it says. It stays
 * as it is if that is JSON in a string again, or each check would strip a layer of quotes. */
static bool convert_json(const json_t *value, struct conversion *conversion) {
    json_error_t error;
    char first = first_visible(value);
    json_auto_t *parsed = first ? json_read(string_slice(value), &error, NULL) : NULL;
    if (!parsed && (first == '{' || first == '[')) {
        refuse_text(conversion, string_slice(value), "is not valid JSON: ");
        spelling_add_visible(conversion->error, slice_of(error.text));
        return false;
    }
    conversion->was_parsed = parsed && !(json_is_string(parsed) && looks_like_json(parsed));
    json_write_value(conversion->out, conversion->was_parsed ? parsed : value);
    return true;
}

bool value_convert(const struct param_config *param, const json_t *value,
                   struct conversion *conversion) {
    if (param->type == PARAM_STRING || param->type == PARAM_PATH)
        return convert_text(param, value, conversion);
    if (param->type == PARAM_LIST)
        return convert_list(param, value, conversion);
    size_t start = conversion->out->size;
    bool ok = param->type == PARAM_JSON   ? convert_json(value, conversion)
              : param->type == PARAM_BOOL ? convert_bool(value, conversion)
                                          : convert_number(param, value, conversion);
    conversion->string_count = 1;
    conversion->total_bytes = conversion->longest_bytes = conversion->out->size - start;
    return ok;
}
