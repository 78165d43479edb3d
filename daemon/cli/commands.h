/* The commands of jobpool beyond those in program.h. */
#pragma once

#include "daemon/cli/program.h"

extern const struct cli_command cli_show, cli_cancel, cli_retry, cli_log, cli_list, cli_errors,
    cli_tasks, cli_overview, cli_top, cli_tune, cli_pause, cli_resume, cli_reload, cli_shutdown,
    cli_complete;
