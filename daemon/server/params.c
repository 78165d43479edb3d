#include "daemon/server/params.h"

#include "config/spelling.h"
#include "proto/json_read.h"
#include "proto/limits.h"

#include <inttypes.h>

enum {
    MOST_PARAMS = 16
};

void params_suggest(struct rpc_error *error, const char *word, const char *const *choices,
                    size_t count) {
    if (count == 0)
        return;
    buffer_add_text(&error->message, "; ");
    spelling_add_suggestion(&error->message, word, choices, count);
}

int params_choose(const char *param, const char *word, const char *const *choices, size_t count,
                  struct rpc_error *error) {
    for (size_t i = 0; i < count; i++)
        if (strcmp(word, choices[i]) == 0)
            return (int)i;
    rpc_fail(error, RPC_INVALID_PARAMS, "'%.64s' is not a %s", word, param);
    params_suggest(error, word, choices, count);
    return -1;
}

static bool is_plain_string(const json_t *value) {
    return json_is_string(value) && strlen(json_string_value(value)) == json_string_length(value);
}

bool params_read_int(const json_t *value, int64_t *number) {
    if (json_is_integer(value)) {
        *number = json_integer_value(value);
        return true;
    }
    if (json_is_real(value)) {
        double real = json_real_value(value);
        *number = real > -0x1p53 && real < 0x1p53 ? (int64_t)real : 0;
        return (double)*number == real;
    }
    return is_plain_string(value) && spelling_parse_int(json_string_value(value), number);
}

static bool read_one(const struct param_spec *spec, const json_t *value, void *field,
                     struct rpc_error *error) {
    int64_t *number = field;
    switch (spec->form) {
    case FORM_INT:
        return (params_read_int(value, number) && *number >= spec->min && *number <= spec->max) ||
               rpc_fail(error, RPC_INVALID_PARAMS,
                        "%s must be a whole number from %" PRId64 " to %" PRId64, spec->name,
                        spec->min, spec->max);
    case FORM_BOOL:
        *(bool *)field = json_is_true(value);
        return json_is_boolean(value) ||
               rpc_fail(error, RPC_INVALID_PARAMS, "%s must be true or false", spec->name);
    case FORM_NAME:
        *(const char **)field = json_string_value(value);
        if (json_string_length(value) > LIMIT_NAME_BYTES)
            return rpc_fail_limit(error, "name_bytes", "%s is longer than the limit of %d bytes",
                                  spec->name, LIMIT_NAME_BYTES);
        return is_plain_string(value) || rpc_fail(error, RPC_INVALID_PARAMS,
                                                  "%s must be a string, without a NUL", spec->name);
    case FORM_TIME:
        return (is_plain_string(value) && json_read_time(json_string_value(value), number)) ||
               rpc_fail(
                   error, RPC_INVALID_PARAMS,
                   "%s must be a real RFC 3339 time with its zone, such as 2030-01-31T09:00:00Z",
                   spec->name);
    case FORM_ANY:
        *(const json_t **)field = value;
    }
    return true;
}

static bool refuse_unknown(const char *name, const struct param_spec *specs, size_t count,
                           struct rpc_error *error) {
    const char *names[MOST_PARAMS];
    for (size_t i = 0; i < count; i++)
        names[i] = specs[i].name;
    rpc_fail(error, RPC_INVALID_PARAMS, "this method has no param '%.64s'", name);
    params_suggest(error, name, names, count);
    return false;
}

bool params_read(const json_t *params, const struct param_spec *specs, size_t count, void *out,
                 struct rpc_error *error) {
    unsigned given = 0;
    const char *name;
    json_t *value;
    json_object_foreach ((json_t *)params, name, value) {
        size_t i = 0;
        while (i < count && strcmp(specs[i].name, name) != 0)
            i++;
        if (i == count)
            return refuse_unknown(name, specs, count, error);
        if (json_is_null(value))
            continue;
        if (!read_one(&specs[i], value, (char *)out + specs[i].offset, error))
            return false;
        given |= 1U << i;
    }
    for (size_t i = 0; i < count; i++)
        if (specs[i].required && !(given & 1U << i))
            return rpc_fail(error, RPC_INVALID_PARAMS, "the param %s is required", specs[i].name);
    return true;
}
