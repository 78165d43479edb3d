#include "daemon/cli/commands.h"

static const char *socket_path;

static const struct cli_option options[] = {
    {"socket", 'S', "PATH", "default: JOBPOOL_SOCKET, your daemon, the system's",
     .value = &socket_path},
    {0},
};

static const struct cli_command *const commands[] = {
    &cli_run,      &cli_submit, &cli_wait,   &cli_show,     &cli_log,      &cli_cancel, &cli_retry,
    &cli_overview, &cli_list,   &cli_errors, &cli_tasks,    &cli_stats,    &cli_top,    &cli_tune,
    &cli_pause,    &cli_resume, &cli_reload, &cli_shutdown, &cli_complete, NULL,
};

static int connect_to_daemon(struct buffer *error) {
    return cli_connect_daemon(socket_path, error);
}

int main(int argc, char **argv) {
    static const struct cli_program program = {
        .name = "jobpool",
        .summary = "Hands jobs to jobpoold, and shows what became of them.\n"
                   "Without a command, it shows the overview.",
        .commands = commands,
        .default_command = &cli_overview,
        .options = options,
        .connect = connect_to_daemon,
    };
    return cli_main(argc, argv, &program);
}
