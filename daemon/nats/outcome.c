#include "daemon/nats/outcome.h"

#include "proto/json_read.h"

#include <sys/param.h>

#define NAMES_ROOM 128 /* for the members that are added after the measuring */

/* Reads the head of a stream: until `limit`, or the gap that max_output left. */
static bool read_head(struct local *local, const json_t *copy, const char *stream, size_t limit,
                      struct buffer *head) {
    while (head->size < limit) {
        AUTO_JSON json_t *chunk =
            local_call(local, "output",
                       json_pack("{sO, ss, sI}", "id", json_object_get(copy, "id"), "stream",
                                 stream, "offset", (json_int_t)head->size));
        size_t before = head->size;
        if (get_int(chunk, "offset") == (json_int_t)before)
            json_read_bytes(json_object_get(chunk, "data"), head);
        if (head->size == before)
            break;
    }
    return !local_is_lost(local);
}

/* Adds the longest head of the stream that takes `room` as JSON. Returns what it took. */
static size_t add_head(json_t *outcome, const char *stream, struct slice head, size_t written,
                       size_t room) {
    for (size_t size = MIN(head.size, room);;) {
        AUTO_JSON json_t *value = jobpool_encode_bytes(head.data, size);
        size_t taken = link_size_of(value);
        if (taken <= room || size == 0) {
            json_object_set(outcome, stream, value);
            if (size < written)
                json_object_set(outcome, "output_truncated", json_true());
            return MIN(taken, room);
        }
        size = size * room / taken;
    }
}

static void shrink_to(json_t *outcome, size_t room) {
    if (link_size_of(outcome) > room / 2)
        json_object_del(outcome, "args");
    if (link_size_of(outcome) <= room)
        return;
    if (json_object_del(outcome, "result") == 0)
        json_object_update_new(outcome,
                               json_pack("{sb, sb}", "result_dropped", 1, "output_truncated", 1));
    if (link_size_of(outcome) <= room)
        return;
    json_t *failure = json_object_get(outcome, "failure");
    json_object_del(outcome, "attempts");
    json_object_del(failure, "backtrace");
    json_object_del(failure, "stderr_tail");
    if (link_size_of(outcome) > room)
        json_object_set_new(failure, "message", json_string("see the host's error log"));
}

json_t *outcome_of_copy(struct local *local, const struct job_name *job, const json_t *copy) {
    AUTO_JSON json_t *outcome = json_deep_copy(copy);
    json_object_del(outcome, "key");
    json_object_del(outcome, "duplicate");
    json_object_update_new(outcome, records_describe(job));
    json_object_update_new(outcome,
                           json_pack("{so, sO}", "host", json_string_nocheck(this_host.name),
                                     "local_id", json_object_get(copy, "id")));
    size_t room = link_max_body() - NAMES_ROOM;
    shrink_to(outcome, room);
    room -= MIN(room, link_size_of(outcome));

    size_t out_written = get_int(copy, "stdout_bytes");
    size_t err_written = get_int(copy, "stderr_bytes");
    AUTO_BUFFER struct buffer out = {0}, err = {0};
    if (!read_head(local, copy, "stdout", MIN(room, out_written), &out) ||
        !read_head(local, copy, "stderr", MIN(room, err_written), &err))
        return NULL;
    /* Either stream may use what the other leaves, and each is sure of about half. */
    size_t err_room = room - MIN(room / 2, out.size * 6 + NAMES_ROOM);
    room -= add_head(outcome, "stderr", buffer_slice(&err), err_written, err_room);
    add_head(outcome, "stdout", buffer_slice(&out), out_written, room);
    return json_incref(outcome);
}
