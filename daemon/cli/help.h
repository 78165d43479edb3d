/* What a program says about its commands and options. */
#pragma once

#include "daemon/cli/program.h"

enum {
    HELP_MAX_OPTIONS = 32
};

/* Every option that `command` takes, or without one the program; ends with NULL. */
void help_list_options(const struct cli_command *command,
                       const struct cli_option *options[HELP_MAX_OPTIONS]);
/* NULL if the program has none of that name. */
const struct cli_command *help_find_command(const char *name);
/* Of the program if `command` is NULL. */
void help_print(const struct cli_command *command);

/* Set by --help and --version. */
extern const char *help_wanted, *help_version_wanted;
