/* Those of jobpool's commands that need a word or a check of their own across hosts. */
#pragma once

#include "daemon/cli/program.h"

extern struct cli_command nats_submit, nats_run, nats_log, nats_stats;

/* Fills them in. */
void commands_adapt(void);
