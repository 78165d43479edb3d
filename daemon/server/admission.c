#include "daemon/server/admission.h"

#include "daemon/server/request.h"
#include "daemon/server/shared.h"
#include "proto/limits.h"

#include <fcntl.h>
#include <sys/param.h>
#include <sys/resource.h>
#include <unistd.h>
#include <uthash.h>

enum {
    ACCEPTS_PER_TURN = 64,
    DESCRIPTORS_FOR_DAEMON = 64,
    DESCRIPTORS_PER_WORKER = 12
};

struct user_count {
    uid_t uid;
    int connections;
    UT_hash_handle hh;
};

/* Clients never get the descriptors that the store and the jobs need. */
static int most_by_descriptors(const struct server *server) {
    struct rlimit limit;
    getrlimit(RLIMIT_NOFILE, &limit);
    int64_t all = (int64_t)MIN(limit.rlim_cur, INT_MAX);
    int64_t reserve =
        DESCRIPTORS_FOR_DAEMON + DESCRIPTORS_PER_WORKER * jobs_most_workers(server->jobs);
    return (int)(all - MIN(reserve, all * 7 / 8));
}

static struct user_count *find_user(const struct server *server, uid_t uid) {
    struct user_count *user;
    HASH_FIND(hh, server->users, &uid, sizeof uid, user);
    return user;
}

static bool check_room(const struct server *server, const struct peer *peer,
                       struct rpc_error *error) {
    const struct config *config = jobs_config(server->jobs);
    const struct user_count *user = find_user(server, peer->uid);
    int by_descriptors = most_by_descriptors(server);
    int most = MIN(config->max_connections, by_descriptors);
    /* However low the total is, one ordinary user cannot take all of it. */
    int most_for_user =
        MIN(config->max_connections_per_user, peer->is_admin ? most : most - most / 8);
    if (server->connection_count >= most)
        return rpc_fail_limit(
            error, "max_connections",
            "too many connections: the limit is %d, set by %s; try again later", most,
            most == by_descriptors ? "the daemon's descriptor limit" : "max_connections");
    if (user && user->connections >= most_for_user)
        return rpc_fail_limit(error, "max_connections_per_user",
                              "too many connections from this user: the limit is %d "
                              "(max_connections_per_user); try again later",
                              most_for_user);
    return true;
}

static void turn_away(int fd, const struct rpc_error *why) {
    AUTO_BUFFER struct buffer line = {0};
    request_write_unidentified(&line, why);
    send(fd, line.data, line.size, MSG_NOSIGNAL | MSG_DONTWAIT);
    close(fd);
}

void server_adopt(struct server *server, int fd) {
    AUTO_RPC_ERROR struct rpc_error error = {0};
    struct peer peer = {0};
    bool known =
        peer_identify(&peer, fd) || rpc_fail(&error, RPC_FORBIDDEN, "cannot tell who you are");
    if (!known || !check_room(server, &peer, &error)) {
        peer_free(&peer);
        turn_away(fd, &error);
        return;
    }
    struct user_count *user = find_user(server, peer.uid);
    if (!user) {
        user = xcalloc(1, sizeof *user);
        user->uid = peer.uid;
        HASH_ADD(hh, server->users, uid, sizeof user->uid, user);
    }
    user->connections++;
    server->connection_count++;
    connection_new(server, fd, peer);
}

void admission_leave(struct server *server, uid_t uid) {
    struct user_count *user = find_user(server, uid);
    server->connection_count--;
    if (--user->connections == 0) {
        HASH_DEL(server->users, user);
        free(user);
    }
}

static int accept_one(const struct server *server) {
    return accept4(server->listener, NULL, NULL, SOCK_NONBLOCK | SOCK_CLOEXEC);
}

/* With no descriptor left, a spare one is given up for long enough to say so. */
static bool turn_away_with_spare(struct server *server) {
    if (server->spare_fd >= 0)
        close(server->spare_fd);
    int fd = accept_one(server);
    if (fd >= 0) {
        AUTO_RPC_ERROR struct rpc_error error = {0};
        rpc_fail_limit(&error, "max_connections",
                       "too many connections: the daemon is out of descriptors; try again later");
        turn_away(fd, &error);
    }
    bool emptied = fd >= 0 || errno == EAGAIN;
    server->spare_fd = open("/", O_PATH | O_CLOEXEC);
    return emptied;
}

bool admission_accept(struct server *server) {
    if (server->spare_fd < 0)
        server->spare_fd = open("/", O_PATH | O_CLOEXEC);
    for (int count = 0; count < ACCEPTS_PER_TURN; count++) {
        int fd = accept_one(server);
        if (fd < 0)
            return errno == EAGAIN ||
                   ((errno == EMFILE || errno == ENFILE) && turn_away_with_spare(server));
        server_adopt(server, fd);
    }
    return true;
}

void admission_limit_buffers(struct server *server) {
    if (server->buffered_bytes <= LIMIT_BUFFERED_BYTES_IN_ALL)
        return;
    struct connection *largest = server->connections;
    for (struct connection *each = largest; each; each = each->next)
        if (each->accounted_bytes > largest->accounted_bytes)
            largest = each;
    AUTO_RPC_ERROR struct rpc_error error = {0};
    rpc_fail_limit(
        &error, "buffered_bytes",
        "connections hold more than the limit of %d MiB of unfinished requests and unread "
        "replies, and this one the most; accepted jobs go on",
        LIMIT_BUFFERED_BYTES_IN_ALL / MIB);
    connection_dismiss(largest, &error);
}
