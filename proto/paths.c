#include "proto/paths.h"

#include "daemon/base/alloc.h"

char *paths_user_socket(void) {
    char path[PATH_MAX];
    return xstrdup(paths_write_user_socket(path));
}

char *paths_user_state_dir(void) {
    char path[PATH_MAX];
    return xstrdup(paths_write_xdg(path, "XDG_STATE_HOME", ".local/state", "jobpool"));
}

char *paths_user_config(void) {
    char path[PATH_MAX];
    return xstrdup(paths_write_xdg(path, "XDG_CONFIG_HOME", ".config", "jobpool/jobpool.yaml"));
}
