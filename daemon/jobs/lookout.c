#include "daemon/jobs/lookout.h"

#include "daemon/base/clock.h"

#include <sched.h>
#include <sys/param.h>

enum {
    HANDOVER_US = 100,
    LONGEST_WATCH_US = 1000,
    /* So that a busy machine costs about a hundredth of the time. */
    REST_PER_DELAY = 100,
};

void lookout_expect(struct lookout *lookout, enum lookout_subject subject, int64_t began_at,
                    int64_t usual_duration) {
    int64_t watch = HANDOVER_US + 2 * usual_duration;
    lookout->until[subject] = watch <= LONGEST_WATCH_US ? began_at + watch : 0;
}

void lookout_forget(struct lookout *lookout, enum lookout_subject subject) {
    lookout->until[subject] = 0;
}

bool lookout_keeps_awake(struct lookout *lookout) {
    int64_t now = clock_monotonic();
    if (now < lookout->resting_until ||
        now >= MAX(lookout->until[LOOKOUT_COMMIT], lookout->until[LOOKOUT_JOB]))
        return false;
    sched_yield();
    /* A thread that yields waits out another's time slice, where a sleeper would cut in. */
    int64_t delay = clock_monotonic() - now;
    if (delay > LONGEST_WATCH_US)
        lookout->resting_until = now + MIN(delay * REST_PER_DELAY, SECOND);
    return true;
}
