/* Where the daemon and its clients meet when nothing else is said. The caller frees each path. */
#pragma once

#define SYSTEM_SOCKET "/run/jobpool/jobpool.sock"

/* $XDG_RUNTIME_DIR/jobpool/jobpool.sock, or jobpool.sock in the state folder without that. */
char *paths_user_socket(void);
/* $XDG_STATE_HOME/jobpool, by default under ~/.local/state. */
char *paths_user_state_dir(void);
/* $XDG_CONFIG_HOME/jobpool/jobpool.yaml, by default under ~/.config. */
char *paths_user_config(void);
