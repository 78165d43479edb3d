/* Answers a request with its job, now or when something has happened to it. */
#pragma once

#include "daemon/server/request.h"

/* For request->flags. */
enum job_reply_flag {
    REPLY_BRIEF = 1, /* without what the caller just sent */
    REPLY_WITH_OUTPUT = 2,
    REPLY_AS_DUPLICATE = 4,
    REPLY_HOLDS_CONNECTION = 8,
};

void job_reply(struct request *request, const struct job_view *view);
/* Replies once the job is saved or has ended, as `events` says; at once if it has left memory.
 * `timeout_ms` may be -1. */
void job_reply_when(struct request *request, const struct job_view *view, unsigned events,
                    int64_t timeout_ms);
/* Sends the oldest reply that was put off because the client was behind with its reading. */
void job_reply_catch_up(struct connection *connection);
