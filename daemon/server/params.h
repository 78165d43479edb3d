/* Reads a method's params into a struct, by a table. */
#pragma once

#include "config/config.h"
#include "proto/rpc_error.h"

enum param_form {
    FORM_INT,  /* int64_t; a whole number, also in quotes */
    FORM_BOOL, /* bool */
    FORM_NAME, /* const char *, of the request; short, and without a NUL */
    FORM_TIME, /* int64_t */
    FORM_ANY,  /* const json_t *, of the request */
};

struct param_spec {
    const char *name;
    size_t offset;
    enum param_form form;
    bool required;
    int64_t min, max;
};

#define PARAM(type, field, ...)                                                                    \
    { #field, offsetof(struct type, field), .form = __VA_ARGS__ }
#define PARAM_JOB_ID(type) PARAM(type, id, FORM_INT, .required = true, .max = INT64_MAX)

/* Fields whose param is absent or null are left as they are. */
bool params_read(const json_t *params, const struct param_spec *specs, size_t count, void *out,
                 struct rpc_error *error);
#define PARAMS_READ(params, specs, out, error)                                                     \
    params_read(params, specs, ARRAY_SIZE(specs), out, error)

bool params_read_int(const json_t *value, int64_t *number);
/* The index of `word` in `choices`, or -1 and an error. */
int params_choose(const char *param, const char *word, const char *const *choices, size_t count,
                  struct rpc_error *error);
/* Ends the error's message with the likely spelling, or else with what there is to choose from. */
void params_suggest(struct rpc_error *error, const char *word, const char *const *choices,
                    size_t count);
