#include "daemon/server/listener.h"

#include "daemon/base/files.h"

#include <endian.h>
#include <errno.h>
#include <fcntl.h>
#include <linux/posix_acl.h>
#include <linux/posix_acl_xattr.h>
#include <poll.h>
#include <stdio.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <sys/xattr.h>
#include <unistd.h>

enum {
    HANGUP_MS = 2000
};

static const char acl_attribute[] = "system.posix_acl_access";

/* A user who is not in the group may not chown to it, but may name it in an ACL. */
static int grant_by_acl(const char *path, gid_t group) {
#define ENTRY(tag, permissions, id)                                                                \
    { htole16(tag), htole16(permissions), htole32(id) }
    struct {
        struct posix_acl_xattr_header header;
        struct posix_acl_xattr_entry entries[5];
    } acl = {{htole32(POSIX_ACL_XATTR_VERSION)},
             {ENTRY(ACL_USER_OBJ, 6, -1), ENTRY(ACL_GROUP_OBJ, 0, -1), ENTRY(ACL_GROUP, 6, group),
              ENTRY(ACL_MASK, 6, -1), ENTRY(ACL_OTHER, 0, -1)}};
    return setxattr(path, acl_attribute, &acl, sizeof acl, 0);
}

bool listener_set_group(const struct listener *listener, gid_t group, struct buffer *error) {
    const char *path = listener->path;
    int status = 0;
    if (group != (gid_t)-1 && chown(path, -1, group) < 0) {
        status = grant_by_acl(path, group);
    } else {
        removexattr(path, acl_attribute);
        status = chmod(path, group == (gid_t)-1 ? 0600 : 0660);
    }
    if (status < 0)
        buffer_printf(error, "cannot apply socket_group to %s: %m", path);
    return status == 0;
}

static int new_socket(void) {
    return socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
}

static bool refuse_second_daemon(const char *path, struct buffer *error) {
    buffer_printf(error,
                  "another daemon is already serving %s; stop it first, or choose another socket",
                  path);
    return false;
}

/* If somebody listens, gives them `patience_ms` to hang up. */
static bool is_refused(const struct sockaddr_un *address, int patience_ms) {
    int probe = new_socket();
    bool connected = connect(probe, (const struct sockaddr *)address, sizeof *address) == 0;
    bool refused = !connected && errno == ECONNREFUSED;
    if (connected)
        poll(&(struct pollfd){.fd = probe}, 1, patience_ms);
    close(probe);
    return refused;
}

static bool remove_stale_socket(const struct sockaddr_un *address, struct buffer *error) {
    const char *path = address->sun_path;
    struct stat status;
    if (lstat(path, &status) < 0)
        return true;
    if (!S_ISSOCK(status.st_mode)) {
        buffer_printf(error, "%s exists and is not a socket; remove it, or choose another socket",
                      path);
        return false;
    }
    /* A killed daemon's socket lives on in a child that has yet to exec. */
    bool stale = is_refused(address, HANGUP_MS) || is_refused(address, 0);
    if (stale)
        unlink(path);
    return stale || refuse_second_daemon(path, error);
}

static bool bind_and_listen(struct listener *listener, const struct config *config,
                            struct buffer *error) {
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    snprintf(address.sun_path, sizeof address.sun_path, "%s", config->socket);
    AUTO_FREE char *lock_path = xasprintf("%s.lock", config->socket);
    listener->lock = files_make_parent(config->socket, 0755) ?: files_lock(lock_path);
    if (listener->lock == -EWOULDBLOCK)
        return refuse_second_daemon(config->socket, error);
    if (listener->lock >= 0) {
        if (!remove_stale_socket(&address, error))
            return false;
        listener->fd = new_socket();
        /* bind takes the file's mode from the socket's, so it is never open to others. */
        if (listener->fd >= 0 && fchmod(listener->fd, 0600) == 0 &&
            bind(listener->fd, (const struct sockaddr *)&address, sizeof address) == 0) {
            listener->path = xstrdup(config->socket);
            if (listen(listener->fd, SOMAXCONN) == 0)
                return listener_set_group(listener, config->socket_group, error);
        }
    }
    buffer_printf(error, "cannot listen on %s: %s", config->socket,
                  strerror(listener->lock < 0 ? -listener->lock : errno));
    return false;
}

bool listener_open(struct listener *listener, const struct config *config, int activated_fd,
                   struct buffer *error) {
    *listener = (struct listener){.fd = activated_fd, .lock = -1, .activated = activated_fd >= 0};
    if (!listener->activated)
        return bind_and_listen(listener, config, error);
    struct sockaddr_un address = {0};
    getsockname(listener->fd, (struct sockaddr *)&address, &(socklen_t){sizeof address - 1});
    listener->path = xstrdup(address.sun_path);
    return config->socket_group == (gid_t)-1 ||
           listener_set_group(listener, config->socket_group, error);
}

void listener_close(struct listener *listener) {
    if (listener->path && !listener->activated)
        unlink(listener->path);
    if (listener->fd >= 0)
        close(listener->fd);
    if (listener->lock >= 0)
        close(listener->lock);
    free(listener->path);
}
