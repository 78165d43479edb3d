/* Why a request was refused, and its form as a JSON-RPC error object. */
#pragma once

#include "daemon/base/buffer.h"

#include <stdbool.h>

enum rpc_reason {
    RPC_PARSE_ERROR,
    RPC_INVALID_REQUEST,
    RPC_UNKNOWN_METHOD,
    RPC_INVALID_PARAMS,
    RPC_INVALID_ARGS,
    RPC_UNKNOWN_TASK,
    RPC_UNKNOWN_POOL,
    RPC_UNKNOWN_DEPENDENCY,
    RPC_KEY_CONFLICT,
    RPC_REJECTED,
    RPC_SHUTTING_DOWN,
    RPC_STILL_QUEUED,
    RPC_FORBIDDEN,
    RPC_NOT_FOUND,
    RPC_NOT_RETRYABLE,
    RPC_TOO_LARGE,
    RPC_STORAGE,
    RPC_INVALID_CONFIG,
};

struct rpc_error {
    enum rpc_reason reason;
    struct buffer message;
    /* For `data`, where they apply. */
    const char *limit, *outcome;
    int64_t id;
};

#define AUTO_RPC_ERROR __attribute__((cleanup(rpc_error_free)))

/* These append to the message, and return false for the caller to pass on. */
bool rpc_fail(struct rpc_error *error, enum rpc_reason reason, const char *format, ...)
    PRINTF_LIKE(3);
#define rpc_fail_limit(error, name, ...)                                                           \
    ((error)->limit = (name), rpc_fail(error, RPC_TOO_LARGE, __VA_ARGS__))

void rpc_error_write(struct buffer *out, const struct rpc_error *error);

static inline void rpc_error_free(struct rpc_error *error) {
    free(error->message.data);
}
