/* Turning what a plugin or resident task answered into an outcome. The bytes are not trusted. */
#pragma once

#include "daemon/runner/runner.h"
#include "daemon/runner/wire.h"

struct reply {
    enum reply_kind kind;
    struct slice data;
};

enum reply_state {
    REPLY_IS_PARTIAL,
    REPLY_IS_WHOLE,
    REPLY_IS_FATAL,      /* the outcome is a failure, and the process must go */
    REPLY_IS_LAST_WORDS, /* the outcome has a backtrace, and the process is dying */
};

enum reply_state reply_apply(struct reply reply, struct run_outcome *outcome);

/* `received` is all that has come since the job was sent. */
enum reply_state reply_read_plugin(struct slice received, struct run_outcome *outcome);
/* The first `known` bytes have been found partial before. */
enum reply_state reply_read_resident(struct slice received, size_t known, int64_t job_id,
                                     struct run_outcome *outcome);
