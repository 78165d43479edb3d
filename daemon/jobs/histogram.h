/* Durations in buckets a sixteenth wide, so percentiles cost the same however many there were. */
#pragma once

#include <stdint.h>

struct histogram {
    int64_t count, sum, max;
    int64_t *buckets; /* allocated on first use; the owner frees it */
};

void histogram_add(struct histogram *histogram, int64_t duration);
/* Within about 3% of the true value; 0 when empty. */
int64_t histogram_percentile(const struct histogram *histogram, int percent);
