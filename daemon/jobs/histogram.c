#include "daemon/jobs/histogram.h"

#include "daemon/base/alloc.h"

#include <sys/param.h>

enum {
    STEP_BITS = 4,
    STEPS = 1 << STEP_BITS,
    LONGEST_BITS = 44
};

static int bucket_of(int64_t duration) {
    int shift = MAX(63 - __builtin_clzll(duration | 1) - STEP_BITS, 0);
    return shift * STEPS + (int)(duration >> shift);
}

static int64_t middle_of(int bucket) {
    int shift = MAX(bucket / STEPS - 1, 0);
    return ((int64_t)(bucket - shift * STEPS) << shift) + (INT64_C(1) << shift) / 2;
}

void histogram_add(struct histogram *histogram, int64_t duration) {
    const int64_t longest = (INT64_C(1) << LONGEST_BITS) - 1;
    if (!histogram->buckets)
        histogram->buckets = xcalloc(bucket_of(longest) + 1, sizeof *histogram->buckets);
    duration = MIN(MAX(duration, 0), longest);
    histogram->buckets[bucket_of(duration)]++;
    histogram->count++;
    histogram->sum += duration;
    histogram->max = MAX(histogram->max, duration);
}

int64_t histogram_percentile(const struct histogram *histogram, int percent) {
    int64_t above = histogram->count * (100 - percent) / 100;
    if (histogram->count == 0)
        return 0;
    int bucket = bucket_of(histogram->max);
    while ((above -= histogram->buckets[bucket]) >= 0 && bucket > 0)
        bucket--;
    int64_t middle = middle_of(bucket);
    return MIN(middle, histogram->max);
}
