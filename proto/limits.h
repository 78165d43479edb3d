/* The fixed limits. docs/limits.md lists each with its refusal. */
#pragma once

#define KIB 1024
#define MIB (1024 * KIB)

enum {
    LIMIT_REQUEST_BYTES = 16 * MIB,
    LIMIT_JSON_DEPTH = 64,
    LIMIT_JSON_VALUES = 500000,
    LIMIT_BATCH_LENGTH = 10000,
    LIMIT_OPEN_REQUESTS = 100000,
    LIMIT_OPEN_REQUESTS_IN_ALL = 500000,
    LIMIT_UNREAD_BYTES = 64 * MIB,
    LIMIT_BUFFERED_BYTES_IN_ALL = 128 * MIB,
    LIMIT_RESULT_BYTES = 16 * MIB,
    LIMIT_NAME_BYTES = 1024, /* a label, a key or a request id */
    LIMIT_DEPENDENCIES = 100000,
    LIMIT_LIST_BYTES = 16 * MIB, /* a page of `list` or `errors` ends after this much */
    LIMIT_LIST_LENGTH = 100000,
    LIMIT_SUBSCRIPTIONS = 16,
    LIMIT_CALLER_THREADS = 64,
    LIMIT_RUN_OUTPUT_BYTES = 64 * KIB,
    LIMIT_OUTPUT_CHUNK_BYTES = MIB,
};
