#include "tests/bench/load/wire.h"

#include <err.h>
#include <errno.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <sys/socket.h>
#include <sys/time.h>
#include <sys/un.h>
#include <unistd.h>

enum {
    READ_SIZE = 256 * 1024
};

static int connect_to(const void *address, socklen_t size) {
    int fd = socket(((const struct sockaddr *)address)->sa_family, SOCK_STREAM, 0);
    return fd >= 0 && connect(fd, address, size) == 0 ? fd : -1;
}

static int connect_loopback(uint16_t port) {
    struct sockaddr_in address = {
        .sin_family = AF_INET, .sin_port = htons(port), .sin_addr = {htonl(INADDR_LOOPBACK)}};
    int fd = connect_to(&address, sizeof address);
    if (fd >= 0)
        setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));
    return fd;
}

static int connect_unix(const char *path) {
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    if (!memccpy(address.sun_path, path, '\0', sizeof address.sun_path))
        errx(1, "%s is too long for a socket's path", path);
    return connect_to(&address, sizeof address);
}

struct wire *wire_connect(const char *address) {
    char *end;
    long port = strtol(address, &end, 10);
    struct wire *wire = xcalloc(1, sizeof *wire);
    wire->fd = *end ? connect_unix(address) : connect_loopback(port);
    if (wire->fd < 0)
        err(1, "cannot connect to %s", address);
    buffer_reserve(&wire->in, READ_SIZE);
    return wire;
}

void wire_close(struct wire *wire) {
    close(wire->fd);
    buffer_free(&wire->in);
    buffer_free(&wire->out);
    free(wire);
}

void wire_limit_waits(struct wire *wire) {
    struct timeval patience = {.tv_sec = PATIENCE_SECONDS};
    setsockopt(wire->fd, SOL_SOCKET, SO_RCVTIMEO, &patience, sizeof patience);
}

/* Stops early for a server that will read no more until its replies are taken. */
static void send_pending(struct wire *wire) {
    while (wire->out.size) {
        ssize_t size = send(wire->fd, wire->out.data, wire->out.size, MSG_NOSIGNAL | MSG_DONTWAIT);
        struct pollfd ready = {wire->fd, POLLIN | POLLOUT, 0};
        if (size >= 0)
            buffer_drop_front(&wire->out, size);
        else if (errno != EAGAIN)
            err(1, "cannot send");
        else if (poll(&ready, 1, PATIENCE_SECONDS * 1000) < 1 || ready.revents & POLLIN)
            return;
    }
}

static void exchange(struct wire *wire) {
    send_pending(wire);
    buffer_drop_front(&wire->in, wire->consumed);
    wire->consumed = 0;
    ssize_t size = read(wire->fd, buffer_reserve(&wire->in, READ_SIZE), READ_SIZE);
    if (size < 0)
        err(1, "no reply");
    if (size == 0)
        errx(1, "the server closed the connection");
    wire->in.size += size;
}

const char *wire_read(struct wire *wire, size_t size) {
    while (wire->in.size - wire->consumed < size)
        exchange(wire);
    wire->consumed += size;
    return wire->in.data + wire->consumed - size;
}

const char *wire_read_line(struct wire *wire) {
    for (;; exchange(wire)) {
        char *line = wire->in.data + wire->consumed;
        char *end = memchr(line, '\n', wire->in.size - wire->consumed);
        if (end) {
            *end = '\0';
            return wire_read(wire, end + 1 - line);
        }
    }
}

const char *wire_expect_line(struct wire *wire, const char *prefix) {
    const char *line = wire_read_line(wire);
    if (strncmp(line, prefix, strlen(prefix)) != 0)
        errx(1, "expected '%s', got: %s", prefix, line);
    return line + strlen(prefix);
}
