/* Submits one job and stays with it to its end, as a shell does with a foreground command. */
#pragma once

#include <jansson.h>
#include <stdbool.h>

/* With `show_output` it copies the job's output and result; otherwise it prints the id. Returns the
 * exit status, unless it dies of the signal for which it cancelled the job. */
int attend_job(json_t *params, bool show_output);
