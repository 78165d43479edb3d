#include "tests/bench/timing.h"

#include "daemon/base/clock.h"

#include <err.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <sysexits.h>

int64_t timing_parse_count(const char *text) {
    char *end;
    int64_t count = strtoll(text, &end, 10);
    if (*end || count < 1)
        errx(EX_USAGE, "'%s' is not a positive integer", text);
    return count;
}

static int compare_times(const void *left, const void *right) {
    int64_t a = *(const int64_t *)left, b = *(const int64_t *)right;
    return (a > b) - (a < b);
}

void timing_print(int64_t jobs, int64_t elapsed, int64_t *latencies) {
    double seconds = (double)elapsed / SECOND;
    qsort(latencies, jobs, sizeof *latencies, compare_times);
    printf("{\"jobs\": %" PRId64 ", \"seconds\": %.6f, \"rate\": %.1f, \"p50_us\": %" PRId64
           ", \"p99_us\": %" PRId64 ", \"max_us\": %" PRId64 "}\n",
           jobs, seconds, (double)jobs / seconds, latencies[jobs / 2], latencies[jobs * 99 / 100],
           latencies[jobs - 1]);
}
