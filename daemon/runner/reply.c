#include "daemon/runner/reply.h"

#include "daemon/runner/outcome.h"
#include "proto/json_read.h"
#include "proto/json_write.h"
#include "proto/limits.h"

#include <sys/param.h>

enum {
    /* A resident's line also has the id and punctuation. */
    LINE_BYTES = LIMIT_RESULT_BYTES + KIB,
    QUOTED_BYTES = 80,
};

static void refuse_large_result(struct run_outcome *outcome) {
    outcome_fail(outcome, RUN_ERROR,
                 "the result is larger than the limit of %d MiB; write it to stdout or a file",
                 LIMIT_RESULT_BYTES / MIB);
}

static void take_result(struct buffer *json, struct run_outcome *outcome) {
    if (json->size > LIMIT_RESULT_BYTES) {
        refuse_large_result(outcome);
        buffer_free(json);
    } else {
        buffer_add_char(json, '\0');
        outcome->result = json->data;
    }
}

static void convert_result(struct slice bytes, struct run_outcome *outcome) {
    if (bytes.size > LIMIT_RESULT_BYTES) {
        refuse_large_result(outcome);
        return;
    }
    json_error_t error;
    bool too_large;
    json_t *value = json_read(bytes, &error, &too_large);
    if (too_large) {
        outcome_fail(outcome, RUN_ERROR, "the result is refused: %s", error.text);
        return;
    }
    struct buffer json = {0};
    if (value)
        json_write_value(&json, value);
    else
        json_write_bytes(&json, bytes);
    json_decref(value);
    take_result(&json, outcome);
}

enum reply_state reply_apply(struct reply reply, struct run_outcome *outcome) {
    int size = (int)reply.data.size;
    switch (reply.kind) {
    case REPLY_DONE:
        break;
    case REPLY_RESULT:
        convert_result(reply.data, outcome);
        break;
    case REPLY_ERROR:
        outcome_fail(outcome, RUN_ERROR, "%.*s", size, reply.data.data);
        break;
    case REPLY_SETUP_FAILED:
        outcome_fail(outcome, RUN_SPAWN, "the plugin could not start: %.*s", size, reply.data.data);
        return REPLY_IS_FATAL;
    case REPLY_BACKTRACE:
        free(outcome->backtrace);
        outcome->backtrace = xmemdup(reply.data.data, size);
        return REPLY_IS_LAST_WORDS;
    }
    return REPLY_IS_WHOLE;
}

enum reply_state reply_read_plugin(struct slice received, struct run_outcome *outcome) {
    struct reply_header header;
    if (received.size < sizeof header)
        return REPLY_IS_PARTIAL;
    memcpy(&header, received.data, sizeof header);
    struct slice data = {received.data + sizeof header, received.size - sizeof header};
    if (header.kind < REPLY_DONE || header.kind > REPLY_BACKTRACE ||
        header.size > LIMIT_RESULT_BYTES + 1) {
        outcome_fail(outcome, RUN_ERROR, "the plugin wrote to descriptor %d, which is jobpool's",
                     REPLIES_FD);
        return REPLY_IS_FATAL;
    }
    if (data.size < header.size)
        return REPLY_IS_PARTIAL;
    /* Anything further is the backtrace of a crash just after the job; the next one finds out. */
    data.size = header.size;
    return reply_apply((struct reply){header.kind, data}, outcome);
}

/* What is wrong with a resident's reply, or NULL. */
static const char *find_fault(const json_t *reply, int64_t job_id) {
    const json_t *id = json_object_get(reply, "id"), *error = json_object_get(reply, "error");
    if (!json_is_object(reply))
        return "it must be a JSON object";
    if (!json_is_integer(id) || json_integer_value(id) != job_id)
        return "its \"id\" must be the job's";
    if (error && !json_is_null(error) && !json_is_string(error))
        return "its \"error\" must be a string";
    /* A misspelt "error" must not pass for success. */
    if (json_object_size(reply) != 1U + !!error + !!json_object_get(reply, "result"))
        return "it may hold only \"id\", \"result\" and \"error\"";
    return NULL;
}

enum reply_state reply_read_resident(struct slice received, size_t known, int64_t job_id,
                                     struct run_outcome *outcome) {
    if (received.size > LINE_BYTES) {
        refuse_large_result(outcome);
        return REPLY_IS_FATAL;
    }
    if (!memchr(received.data + known, '\n', received.size - known))
        return REPLY_IS_PARTIAL;

    json_error_t syntax;
    json_t *reply = json_read(received, &syntax, NULL);
    const char *fault = reply ? find_fault(reply, job_id) : syntax.text;
    const char *error = json_string_value(json_object_get(reply, "error"));
    const json_t *result = json_object_get(reply, "result");
    if (fault) {
        size_t line = (const char *)rawmemchr(received.data, '\n') - received.data;
        outcome_fail(outcome, RUN_ERROR, "bad reply from the resident program (%s): %.*s", fault,
                     (int)MIN(line, QUOTED_BYTES), received.data);
    } else if (error) {
        outcome_fail(outcome, RUN_ERROR, "%s", *error ? error : "failed, with an empty message");
    } else if (result) {
        struct buffer json = {0};
        json_write_value(&json, result);
        take_result(&json, outcome);
    }
    json_decref(reply);
    return fault ? REPLY_IS_FATAL : REPLY_IS_WHOLE;
}
