/* Where the daemon and its clients meet when nothing else is said. The caller frees each path. */
#pragma once

#include <limits.h>
#include <pwd.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#define SYSTEM_SOCKET "/run/jobpool/jobpool.sock"

/* $XDG_RUNTIME_DIR/jobpool/jobpool.sock, or jobpool.sock in the state folder without that. */
char *paths_user_socket(void);
/* $XDG_STATE_HOME/jobpool, by default under ~/.local/state. */
char *paths_user_state_dir(void);
/* $XDG_CONFIG_HOME/jobpool/jobpool.yaml, by default under ~/.config. */
char *paths_user_config(void);

/* The rest is inline because the client library, which links nothing else of ours, needs it too. */

/* The XDG specification has a relative path ignored. */
static inline const char *paths_absolute_variable(const char *name) {
    const char *value = getenv(name);
    return value && value[0] == '/' ? value : NULL;
}

static inline char *paths_write_xdg(char path[PATH_MAX], const char *variable,
                                    const char *under_home, const char *name) {
    const char *folder = paths_absolute_variable(variable), *home = paths_absolute_variable("HOME");
    struct passwd entry, *user = NULL;
    char strings[1024];
    if (!folder && !home)
        getpwuid_r(geteuid(), &entry, strings, sizeof strings, &user);
    if (folder)
        snprintf(path, PATH_MAX, "%s/%s", folder, name);
    else
        snprintf(path, PATH_MAX, "%s/%s/%s", user ? user->pw_dir : home ?: "", under_home, name);
    return path;
}

static inline char *paths_write_user_socket(char path[PATH_MAX]) {
    const char *variable =
        paths_absolute_variable("XDG_RUNTIME_DIR") ? "XDG_RUNTIME_DIR" : "XDG_STATE_HOME";
    return paths_write_xdg(path, variable, ".local/state", "jobpool/jobpool.sock");
}
