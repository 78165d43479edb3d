/* Waking a sleeping CPU can take longer than a quick job or a sync. So when the end of one is only
 * microseconds away, the loop keeps turning until then, on CPU time that nobody else wants. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

enum lookout_subject {
    LOOKOUT_COMMIT,
    LOOKOUT_JOB,
    LOOKOUT_SUBJECTS
};

/* Times are on the monotonic clock. */
struct lookout {
    int64_t until[LOOKOUT_SUBJECTS];
    int64_t resting_until;
};

/* Replaces what was expected of the subject. Work that is not usually quick is not waited for. */
void lookout_expect(struct lookout *lookout, enum lookout_subject subject, int64_t began_at,
                    int64_t usual_duration);
void lookout_forget(struct lookout *lookout, enum lookout_subject subject);
/* Whether to take another turn instead of sleeping. If so, other threads were offered the CPU. */
bool lookout_keeps_awake(struct lookout *lookout);
