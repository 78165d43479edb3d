#include "daemon/server/methods.h"
#include "daemon/server/shared.h"
#include "daemon/store/output.h"
#include "proto/json_write.h"
#include "proto/limits.h"

#include <sys/param.h>
#include <unistr.h>

struct reading {
    /* As sent. */
    int64_t id, offset, attempt;
    const char *stream;
    bool follow, raw;

    struct query query;
    struct output_name name;
    int64_t size;
    bool ended, cut;
    struct buffer data;
    int error;
};

/* Text that is cut inside a character stays text if it ends before that character. */
static struct slice whole_characters(struct slice bytes) {
    const uint8_t *start = (const uint8_t *)bytes.data, *end = start + bytes.size;
    const uint8_t *bad = bytes.size ? u8_check(start, bytes.size) : NULL;
    ucs4_t ignored;
    if (bad && bad > start && u8_mbtoucr(&ignored, bad, end - bad) == -2)
        bytes.size = bad - start;
    return bytes;
}

void methods_add_output(const struct server *server, const struct job_record *record,
                        struct buffer *out) {
    static const char *const more_names[JOB_STREAMS] = {"stdout_more", "stderr_more"};
    for (int stream = 0; stream < JOB_STREAMS; stream++) {
        int64_t size = record->progress.output_size[stream], offset = 0;
        struct slice start = record->progress.output[stream];
        AUTO_BUFFER struct buffer file = {0};
        /* The job has just written this, so it is in the page cache. */
        while (!start.data && offset < MIN(size, LIMIT_RUN_OUTPUT_BYTES)) {
            size_t before = file.size;
            output_read((struct output_name){server->queries.state_dir, record->id, stream}, size,
                        &offset, LIMIT_RUN_OUTPUT_BYTES - before, &file);
            if (offset != (int64_t)before || file.size == before) {
                file.size = before;
                break;
            }
            offset = (int64_t)file.size;
        }
        start = start.data ? start : buffer_slice(&file);
        bool more = (int64_t)start.size < size;
        json_write_key(out, job_stream_names[stream]);
        json_write_bytes(out, more ? whole_characters(start) : start);
        if (more)
            json_member_bool(out, more_names[stream], true);
    }
}

static void free_reading(struct request *request) {
    struct reading *reading = request->state;
    buffer_free(&reading->data);
    free(reading);
}

static void reply(struct reading *reading, struct slice data) {
    struct request *request = reading->query.request;
    bool eof = reading->ended && reading->offset + (int64_t)data.size >= reading->size;
    data = reading->raw || eof ? data : whole_characters(data);
    struct buffer *out = request_begin_result(request);
    buffer_add_char(out, '{');
    json_write_key(out, reading->raw ? "size" : "data");
    if (reading->raw)
        buffer_add_int(out, (int64_t)data.size);
    else
        json_write_bytes(out, data);
    json_member_int(out, "offset", reading->offset);
    json_member_int(out, "next_offset", reading->offset + (int64_t)data.size);
    json_member_bool(out, "eof", eof);
    json_member_bool(out, "truncated", reading->cut);
    json_member_int(out, "attempt", reading->attempt);
    buffer_add_char(out, '}');
    request_end_with_bytes(request, reading->raw ? data : (struct slice){0});
    buffer_free(&reading->data);
    free(reading);
}

static void read_file(struct query *query, struct reader *reader) {
    (void)reader;
    struct reading *reading = CONTAINER_OF(query, struct reading, query);
    int64_t asked = reading->offset;
    reading->error = output_read(reading->name, reading->size, &reading->offset,
                                 LIMIT_OUTPUT_CHUNK_BYTES, &reading->data);
    reading->cut |= reading->offset != asked;
}

static void finish_file(struct query *query) {
    struct reading *reading = CONTAINER_OF(query, struct reading, query);
    struct request *request = query->request;
    if (!reading->error) {
        reply(reading, buffer_slice(&reading->data));
        return;
    }
    AUTO_RPC_ERROR struct rpc_error error = {0};
    rpc_fail(&error, RPC_STORAGE, "cannot read the job's output: %s", strerror(-reading->error));
    free_reading(request);
    request_fail(request, &error);
}

static void on_event(struct job_watch *watch, const struct job *job, enum job_event event);

static void read_from(struct reading *reading, const struct job_view *view) {
    const struct job_progress *progress = &view->record.progress;
    struct request *request = reading->query.request;
    int stream = reading->name.stream;
    if (reading->attempt >= 0 && reading->attempt != view->record.attempt)
        reading->offset = 0;
    reading->attempt = view->record.attempt;
    reading->size = progress->output_size[stream];
    reading->ended = job_state_is_final(view->record.state);
    reading->cut = progress->flags & JOB_STDOUT_CUT << stream;

    if (reading->offset >= reading->size && reading->follow && !reading->ended)
        request_watch(request, view->live, JOB_WROTE | JOB_ENDED | JOB_SET_ASIDE, on_event);
    else if (reading->offset >= reading->size)
        reply(reading, (struct slice){0});
    else if (progress->output[stream].data)
        reply(reading, (struct slice){progress->output[stream].data + reading->offset,
                                      progress->output[stream].size - reading->offset});
    else
        query_start(&request->connection->server->queries, &reading->query);
}

static void on_event(struct job_watch *watch, const struct job *job, enum job_event event) {
    struct request *request = request_of(watch);
    struct reading *reading = request->state;
    if (request_fail_on_event(request, job, event)) {
        free(reading);
        return;
    }
    struct job_view view;
    job_get_view(job, &view);
    read_from(reading, &view);
}

bool method_output(struct request *request, const json_t *params, struct rpc_error *error) {
    static const struct param_spec specs[] = {
        PARAM_JOB_ID(reading),
        PARAM(reading, stream, FORM_NAME),
        PARAM(reading, offset, FORM_INT, .max = INT64_MAX),
        PARAM(reading, attempt, FORM_INT, .max = INT32_MAX),
        PARAM(reading, follow, FORM_BOOL),
        PARAM(reading, raw, FORM_BOOL),
    };
    struct server *server = request->connection->server;
    struct reading sent = {
        .stream = "stdout", .attempt = -1, .query = {request, read_file, .finish = finish_file}};
    struct job_view view;
    if (!PARAMS_READ(params, specs, &sent, error))
        return false;
    if (sent.raw && request->batch)
        return rpc_fail(error, RPC_INVALID_PARAMS, "raw output cannot be part of a batch");
    int stream = params_choose("stream", sent.stream, job_stream_names, JOB_STREAMS, error);
    if (stream < 0 || !peer_find_job(&request->connection->peer, server->jobs, sent.id,
                                     READ_WITHOUT_STDIN, &view, error))
        return false;
    sent.name = (struct output_name){server->queries.state_dir, sent.id, stream};
    request->state = xmemdup(&sent, sizeof sent);
    request->abandon = free_reading;
    read_from(request->state, &view);
    return true;
}
