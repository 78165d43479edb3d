/* From the command line of `run` or `submit` to the params of a request. */
#pragma once

#include "daemon/cli/program.h"

#include <jansson.h>

extern const struct cli_option request_options[];

/* `each` is NULL, or the param that the lines of stdin will fill; stdin is then not the job's. */
json_t *request_params(const struct cli_words *line, const char *each);
