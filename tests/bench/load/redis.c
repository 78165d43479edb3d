/* A list as a queue, in its fastest form: LPUSH and BRPOP, with no record of jobs in progress. */
#include "tests/bench/load/protocol.h"

static void add_string(struct wire *wire, struct slice text) {
    buffer_add_char(&wire->out, '$');
    buffer_add_int(&wire->out, text.size);
    buffer_add_text(&wire->out, "\r\n");
    buffer_add(&wire->out, text.data, text.size);
    buffer_add_text(&wire->out, "\r\n");
}

static void add_command(struct wire *wire, const char *name, const char *key, struct slice value) {
    buffer_add_text(&wire->out, "*3\r\n");
    add_string(wire, slice_of(name));
    add_string(wire, slice_of(key));
    add_string(wire, value);
}

static void skip_string(struct wire *wire) {
    wire_read(wire, strtoul(wire_expect_line(wire, "$"), NULL, 10) + strlen("\r\n"));
}

static void request(const struct load *load, struct wire *wire, int64_t job,
                    struct slice argument) {
    (void)job;
    add_command(wire, "LPUSH", load->task, argument);
}

static int64_t reply(const struct load *load, struct wire *wire, int64_t oldest) {
    (void)load;
    wire_expect_line(wire, ":");
    return oldest;
}

static void take_job(const struct load *load, struct wire *wire, bool first) {
    (void)first;
    add_command(wire, "BRPOP", load->task, slice_of("0"));
    wire_expect_line(wire, "*2");
    skip_string(wire); /* the list's name */
    skip_string(wire);
}

const struct protocol redis_protocol = {
    .name = "redis", .request = request, .reply = reply, .take_job = take_job};
