/* The default tube. A worker deletes one job and reserves the next in a single write. */
#include "tests/bench/load/protocol.h"

static void request(const struct load *load, struct wire *wire, int64_t job,
                    struct slice argument) {
    (void)load, (void)job;
    buffer_add_text(&wire->out, "put 0 0 60 ");
    buffer_add_int(&wire->out, argument.size);
    buffer_add_text(&wire->out, "\r\n");
    buffer_add(&wire->out, argument.data, argument.size);
    buffer_add_text(&wire->out, "\r\n");
}

static int64_t reply(const struct load *load, struct wire *wire, int64_t oldest) {
    (void)load;
    wire_expect_line(wire, "INSERTED ");
    return oldest;
}

static void take_job(const struct load *load, struct wire *wire, bool first) {
    (void)load;
    buffer_add_text(&wire->out, "reserve\r\n");
    if (!first)
        wire_expect_line(wire, "DELETED");
    char *size;
    int64_t id = strtoll(wire_expect_line(wire, "RESERVED "), &size, 10);
    wire_read(wire, strtoul(size, NULL, 10) + strlen("\r\n"));
    buffer_add_text(&wire->out, "delete ");
    buffer_add_int(&wire->out, id);
    buffer_add_text(&wire->out, "\r\n");
}

const struct protocol beanstalkd_protocol = {
    .name = "beanstalkd", .request = request, .reply = reply, .take_job = take_job};
