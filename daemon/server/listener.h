/* The listening socket and its file. */
#pragma once

#include "config/config.h"

struct listener {
    int fd, lock;
    char *path;
    bool activated; /* systemd made it, and keeps it */
};

/* `activated_fd` is -1 unless systemd has passed a socket. Never harms another daemon's socket. */
bool listener_open(struct listener *listener, const struct config *config, int activated_fd,
                   struct buffer *error);
/* Lets `group` connect, or with (gid_t)-1 the owner alone. */
bool listener_set_group(const struct listener *listener, gid_t group, struct buffer *error);
void listener_close(struct listener *listener);
