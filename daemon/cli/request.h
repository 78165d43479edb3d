/* From the command line of `run` or `submit` to the params of a request. */
#pragma once

#include "daemon/cli/program.h"

#include <jansson.h>

extern const struct cli_option request_options[];

/* With `stdin_is_taken`, the program's stdin holds a list of inputs and is not the job's. */
json_t *request_params(const struct cli_words *line, bool stdin_is_taken);
