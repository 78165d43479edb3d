#include "daemon/cli/output.h"

#include "daemon/cli/interrupt.h"

#include <errno.h>
#include <unistd.h>

static const char *const stream_names[] = {"stdout", "stderr"};

static void request_chunk(struct output *output, int index) {
    struct output_stream *stream = &output->streams[index];
    json_t *params =
        json_pack("{sIsssIsbsb}", "id", (json_int_t)output->job, "stream", stream_names[index],
                  "offset", (json_int_t)stream->offset, "follow", output->follow, "raw", true);
    if (stream->attempt)
        json_object_set_new(params, "attempt", json_integer(stream->attempt));
    cli_send(index, "output", params);
}

void output_start(struct output *output) {
    for (int i = 0; i < OUTPUT_STREAMS; i++)
        if ((output->streams[i].open = output->streams[i].sink != SINK_NONE))
            request_chunk(output, i);
}

bool output_is_open(const struct output *output) {
    return output->streams[OUTPUT_STDOUT].open || output->streams[OUTPUT_STDERR].open;
}

const char *output_cut_by(const struct output *output) {
    for (int i = 0; i < OUTPUT_STREAMS; i++)
        if (output->streams[i].cut_by[0])
            return output->streams[i].cut_by;
    return NULL;
}

/* An interrupt ends it, or a reader that has stalled would keep Ctrl-C from working. */
static bool write_all(struct output *output, int descriptor, struct slice bytes) {
    int interrupts = interrupt_count();
    while (bytes.size && interrupt_count() == interrupts) {
        ssize_t size = write(descriptor, bytes.data, bytes.size);
        if (size >= 0) {
            bytes = (struct slice){bytes.data + size, bytes.size - size};
        } else if (errno == EAGAIN) {
            poll(&(struct pollfd){descriptor, POLLOUT, 0}, 1, -1);
        } else if (errno != EINTR) {
            output->write_error = errno;
            break;
        }
    }
    return bytes.size == 0;
}

static bool deliver(struct output *output, const struct jobpool_reply *reply) {
    struct output_stream *stream = &output->streams[reply->id];
    if (stream->sink == SINK_MEMORY) {
        buffer_add(&stream->kept, reply->bytes, reply->size);
        return true;
    }
    if (stream->sink != SINK_JSON_CHUNKS)
        return write_all(output, stream->sink == SINK_STDOUT ? STDOUT_FILENO : STDERR_FILENO,
                         (struct slice){reply->bytes, reply->size});
    AUTO_JSON json_t *chunk =
        json_pack("{sssIsIso}", "stream", stream_names[reply->id], "attempt",
                  get_int(reply->value, "attempt"), "offset", get_int(reply->value, "offset"),
                  "data", jobpool_encode_bytes(reply->bytes, reply->size));
    cli_print_json(chunk);
    return cli_flush();
}

void output_take(struct output *output, const struct jobpool_reply *reply) {
    struct output_stream *stream = &output->streams[reply->id];
    const json_t *chunk = reply->value;
    if (!stream->open)
        return;
    int64_t attempt = get_int(chunk, "attempt");
    if (attempt != stream->attempt && stream->offset) {
        stream->kept.size = 0;
        if (stream->sink != SINK_MEMORY)
            cli_warn("job %lld: %s starts again with attempt %lld", (long long)output->job,
                     stream_names[reply->id], (long long)attempt);
    }
    if (attempt != stream->attempt)
        stream->cut_by[0] = '\0';
    stream->attempt = attempt;
    stream->offset = get_int(chunk, "next_offset");
    if (get_bool(chunk, "truncated"))
        snprintf(stream->cut_by, sizeof stream->cut_by, "%s",
                 json_string_value(json_object_get(chunk, "truncated_by"))
                     ?: "it passed the task's max_output, so only its head and tail are kept");
    stream->open = !get_bool(chunk, "eof") && (output->follow || reply->size);
    if (stream->open) {
        /* The daemon fetches the next chunk while this one is written. */
        request_chunk(output, (int)reply->id);
        jobpool_flush(cli_client());
    }
    if (reply->size && !deliver(output, reply))
        stream->open = false;
}

bool output_finish(struct output *output, json_t *object) {
    for (int i = 0; i < OUTPUT_STREAMS; i++) {
        struct buffer *kept = &output->streams[i].kept;
        if (output->streams[i].sink == SINK_MEMORY && object)
            json_object_set_new(object, stream_names[i],
                                jobpool_encode_bytes(kept->data, kept->size));
        else
            write_all(output, STDOUT_FILENO, buffer_slice(kept));
        buffer_free(kept);
    }
    const char *cut_by = output_cut_by(output);
    if (cut_by)
        cli_warn("the output of job %lld was cut: %s", (long long)output->job, cut_by);
    if (output->write_error && output->write_error != EPIPE)
        cli_warn("cannot write the output of job %lld: %s", (long long)output->job,
                 strerror(output->write_error));
    return !cut_by && !output->write_error;
}
