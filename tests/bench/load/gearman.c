/* Foreground jobs in Gearman's binary protocol. A worker's result is the job's argument, which
 * tells the client what has ended without a table of handles. */
#include "tests/bench/load/protocol.h"

#include <arpa/inet.h>
#include <err.h>

enum packet_type {
    CAN_DO = 1,
    PRE_SLEEP = 4,
    NOOP = 6,
    SUBMIT_JOB = 7,
    JOB_CREATED = 8,
    GRAB_JOB = 9,
    NO_JOB = 10,
    JOB_ASSIGN = 11,
    WORK_COMPLETE = 13,
};

struct header {
    char magic[4];
    uint32_t type, size;
};

static void add_header(struct wire *wire, enum packet_type type, size_t size) {
    struct header header = {{'\0', 'R', 'E', 'Q'}, htonl(type), htonl(size)};
    buffer_add(&wire->out, &header, sizeof header);
}

static uint32_t read_packet(struct wire *wire, struct slice *body) {
    struct header header;
    memcpy(&header, wire_read(wire, sizeof header), sizeof header);
    body->size = ntohl(header.size);
    body->data = wire_read(wire, body->size);
    return ntohl(header.type);
}

/* Removes and returns the first field, with the NUL that ends it. */
static struct slice take_field(struct slice *body) {
    struct slice field = {body->data, strnlen(body->data, body->size) + 1};
    if (field.size > body->size)
        errx(1, "a packet lacks a field");
    *body = (struct slice){body->data + field.size, body->size - field.size};
    return field;
}

static void request(const struct load *load, struct wire *wire, int64_t job,
                    struct slice argument) {
    (void)job;
    size_t name_size = strlen(load->task) + 1;
    add_header(wire, SUBMIT_JOB, name_size + 1 + argument.size);
    buffer_add(&wire->out, load->task, name_size);
    buffer_add_char(&wire->out, '\0'); /* no unique id */
    buffer_add(&wire->out, argument.data, argument.size);
}

static int64_t reply(const struct load *load, struct wire *wire, int64_t oldest) {
    (void)load, (void)oldest;
    struct slice body;
    uint32_t type;
    while ((type = read_packet(wire, &body)) == JOB_CREATED)
        continue;
    if (type != WORK_COMPLETE)
        errx(1, "not a success: packet type %u", type);
    take_field(&body);
    const char *colon = memchr(body.data, ':', body.size);
    if (!colon || body.data[body.size - 1] != '}')
        errx(1, "a result is not its job's argument");
    return strtoll(colon + 1, NULL, 10);
}

static void take_job(const struct load *load, struct wire *wire, bool first) {
    if (first) {
        add_header(wire, CAN_DO, strlen(load->task));
        buffer_add_text(&wire->out, load->task);
    }
    add_header(wire, GRAB_JOB, 0);
    struct slice body;
    for (uint32_t type; (type = read_packet(wire, &body)) != JOB_ASSIGN;) {
        if (type != NO_JOB && type != NOOP)
            errx(1, "a worker got packet type %u", type);
        add_header(wire, type == NO_JOB ? PRE_SLEEP : GRAB_JOB, 0);
    }
    struct slice handle = take_field(&body);
    take_field(&body);
    add_header(wire, WORK_COMPLETE, handle.size + body.size);
    buffer_add(&wire->out, handle.data, handle.size);
    buffer_add(&wire->out, body.data, body.size);
}

const struct protocol gearman_protocol = {
    .name = "gearman", .request = request, .reply = reply, .take_job = take_job};
