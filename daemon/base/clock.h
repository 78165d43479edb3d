/* Time is int64_t microseconds everywhere. Deadlines use the monotonic clock. */
#pragma once

#include <stdint.h>
#include <time.h>

#define MILLISECOND INT64_C(1000)
#define SECOND (1000 * MILLISECOND)
#define FOREVER INT64_MAX

static inline int64_t clock_read(clockid_t clock) {
    struct timespec now;
    clock_gettime(clock, &now);
    return now.tv_sec * SECOND + now.tv_nsec / 1000;
}

static inline int64_t clock_monotonic(void) {
    return clock_read(CLOCK_MONOTONIC);
}

static inline int64_t clock_wall(void) {
    return clock_read(CLOCK_REALTIME);
}

/* time + duration, or FOREVER where that overflows. */
static inline int64_t clock_after(int64_t time, int64_t duration) {
    int64_t sum;
    return __builtin_add_overflow(time, duration, &sum) ? FOREVER : sum;
}

static inline struct timespec clock_timespec(int64_t time) {
    return (struct timespec){time / SECOND, time % SECOND * 1000};
}
