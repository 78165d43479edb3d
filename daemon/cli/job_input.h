/* Collects a job's stdin, which travels whole inside its request. Failure ends the program. */
#pragma once

#include "daemon/base/buffer.h"

void job_input_read_file(const char *path, struct buffer *input);
void job_input_read_stdin(struct buffer *input);
/* Reads stdin only if it was redirected for this very command; docs/cli.md has the rules. */
void job_input_read_if_meant(struct buffer *input);
