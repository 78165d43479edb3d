#include "proto/rpc_error.h"

#include "proto/json_write.h"

#include <stdarg.h>
#include <stdio.h>

enum {
    SERVER_ERROR = -32000,
    INVALID_PARAMS = -32602
};

static const struct {
    const char *name;
    int code;
} reasons[] = {
    [RPC_PARSE_ERROR] = {"parse_error", -32700},
    [RPC_INVALID_REQUEST] = {"invalid_request", -32600},
    [RPC_UNKNOWN_METHOD] = {"unknown_method", -32601},
    [RPC_INVALID_PARAMS] = {"invalid_params", INVALID_PARAMS},
    [RPC_INVALID_ARGS] = {"invalid_args", INVALID_PARAMS},
    [RPC_UNKNOWN_TASK] = {"unknown_task", INVALID_PARAMS},
    [RPC_UNKNOWN_POOL] = {"unknown_pool", INVALID_PARAMS},
    [RPC_UNKNOWN_DEPENDENCY] = {"unknown_dependency", INVALID_PARAMS},
    [RPC_KEY_CONFLICT] = {"key_conflict", INVALID_PARAMS},
    [RPC_REJECTED] = {"rejected", SERVER_ERROR},
    [RPC_SHUTTING_DOWN] = {"shutting_down", SERVER_ERROR},
    [RPC_STILL_QUEUED] = {"still_queued", SERVER_ERROR},
    [RPC_FORBIDDEN] = {"forbidden", SERVER_ERROR},
    [RPC_NOT_FOUND] = {"not_found", SERVER_ERROR},
    [RPC_NOT_RETRYABLE] = {"not_retryable", SERVER_ERROR},
    [RPC_TOO_LARGE] = {"too_large", SERVER_ERROR},
    [RPC_STORAGE] = {"storage", SERVER_ERROR},
    [RPC_INVALID_CONFIG] = {"invalid_config", SERVER_ERROR},
};

bool rpc_fail(struct rpc_error *error, enum rpc_reason reason, const char *format, ...) {
    /* A message may quote the request, so it is cut to a length that people read. */
    char text[2048];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    error->reason = reason;
    buffer_add_text(&error->message, text);
    return false;
}

void rpc_error_write(struct buffer *out, const struct rpc_error *error) {
    buffer_add_char(out, '{');
    json_member_int(out, "code", reasons[error->reason].code);
    json_write_key(out, "message");
    json_write_text(out, buffer_slice(&error->message));
    buffer_add_text(out, ",\"data\":{");
    json_member_text(out, "reason", reasons[error->reason].name);
    json_member_text(out, "limit", error->limit);
    json_member_text(out, "outcome", error->outcome);
    if (error->id)
        json_member_int(out, "id", error->id);
    buffer_add_text(out, "}}");
}
