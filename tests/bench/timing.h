/* What the benchmark programs share: reading a count, and printing a run as one JSON line. */
#pragma once

#include <stdint.h>

/* Exits with a usage error unless `text` is a positive integer. */
int64_t timing_parse_count(const char *text);

/* Times are microseconds. Sorts `latencies`, which has one entry for each job. */
void timing_print(int64_t jobs, int64_t elapsed, int64_t *latencies);
