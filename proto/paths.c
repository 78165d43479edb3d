#include "proto/paths.h"

#include "daemon/base/alloc.h"

#include <pwd.h>
#include <unistd.h>

/* The XDG specification has a relative path ignored. */
static const char *absolute_variable(const char *name) {
    const char *value = getenv(name);
    return value && value[0] == '/' ? value : NULL;
}

static char *xdg_path(const char *variable, const char *under_home, const char *name) {
    const char *folder = absolute_variable(variable), *home = absolute_variable("HOME");
    if (folder)
        return xasprintf("%s/%s", folder, name);
    const struct passwd *user = home ? NULL : getpwuid(geteuid());
    return xasprintf("%s/%s/%s", user ? user->pw_dir : home ?: "", under_home, name);
}

char *paths_user_socket(void) {
    const char *runtime = absolute_variable("XDG_RUNTIME_DIR");
    return runtime ? xasprintf("%s/jobpool/jobpool.sock", runtime)
                   : xdg_path("XDG_STATE_HOME", ".local/state", "jobpool/jobpool.sock");
}

char *paths_user_state_dir(void) {
    return xdg_path("XDG_STATE_HOME", ".local/state", "jobpool");
}

char *paths_user_config(void) {
    return xdg_path("XDG_CONFIG_HOME", ".config", "jobpool/jobpool.yaml");
}
