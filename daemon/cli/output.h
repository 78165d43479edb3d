/* Copies a job's stdout and stderr, chunk by chunk, beside whatever else the connection does. */
#pragma once

#include "daemon/cli/session.h"

enum {
    OUTPUT_STDOUT,
    OUTPUT_STDERR,
    OUTPUT_STREAMS /* the request ids below this one belong to the streams */
};

enum output_sink {
    SINK_NONE,
    SINK_STDOUT,
    SINK_STDERR,
    SINK_MEMORY,      /* keeps the latest attempt's bytes in `kept` */
    SINK_JSON_CHUNKS, /* prints a JSON value for each chunk */
};

struct output_stream {
    enum output_sink sink;
    struct buffer kept;
    int64_t offset, attempt;
    bool open;
    char cut_by[200]; /* why this attempt's bytes are not whole; empty if they are */
};

/* The caller sets `job`, `follow` and each sink, and zeroes the rest. */
struct output {
    int64_t job;
    bool follow;
    struct output_stream streams[OUTPUT_STREAMS];
    int write_error; /* an errno; the stream that met it is closed */
};

void output_start(struct output *output);
bool output_is_open(const struct output *output);
/* Why a stream is not whole, or NULL. */
const char *output_cut_by(const struct output *output);
/* For a result whose id is a stream's. */
void output_take(struct output *output, const struct jobpool_reply *reply);
/* Moves what SINK_MEMORY kept into members of `object`, or to stdout if that is NULL. Warns of
 * anything lost on the way, and then returns false. */
bool output_finish(struct output *output, json_t *object);
