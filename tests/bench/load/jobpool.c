/* Replies to jobs are scanned rather than parsed, so that they cost the driver no more than the
 * peers' do. */
#include "proto/json_write.h"
#include "tests/bench/load/protocol.h"

#include <err.h>
#include <jansson.h>

static void request(const struct load *load, struct wire *wire, int64_t job,
                    struct slice argument) {
    struct buffer *out = &wire->out;
    buffer_add_text(out, "{\"jsonrpc\":\"2.0\",\"id\":");
    buffer_add_int(out, job);
    buffer_add_text(out, load->submit ? ",\"method\":\"submit\"" : ",\"method\":\"run\"");
    buffer_add_text(out, ",\"params\":{");
    json_member_text(out, "task", load->task);
    json_member_text(out, "label", load->label);
    json_member_raw(out, "args", argument);
    buffer_add_text(out, "}}\n");
}

static int64_t reply(const struct load *load, struct wire *wire, int64_t oldest) {
    (void)oldest;
    const char *line = wire_read_line(wire);
    const char *id = strstr(line, "\"id\":"), *result = strstr(line, "\"result\":{");
    if (!id || !result || id > result ||
        (!load->submit && !strstr(result, "\"state\":\"succeeded\"")))
        errx(1, "not a success: %s", line);
    return strtoll(id + strlen("\"id\":"), NULL, 10);
}

static int64_t count_executed(const struct load *load, struct wire *wire) {
    buffer_add_text(&wire->out, "{\"jsonrpc\":\"2.0\",\"id\":0,\"method\":\"stats\"}\n");
    const char *line = wire_read_line(wire);
    json_t *stats = json_loads(line, 0, NULL);
    json_int_t succeeded;
    if (json_unpack(stats, "{s:{s:{s:{s:I}}}}", "result", "tasks", load->task, "succeeded",
                    &succeeded) != 0)
        errx(1, "no task '%s' in the stats: %s", load->task, line);
    json_decref(stats);
    return succeeded;
}

const struct protocol jobpool_protocol = {
    .name = "jobpool", .request = request, .reply = reply, .count_executed = count_executed};
