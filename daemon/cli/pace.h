/* How many submits a bulk run has under way, so that it keeps a pool busy but not overfull. */
#pragma once

#include "daemon/cli/bulk.h"

/* The caller keeps the two counts of unanswered requests. */
struct pace {
    int open_submits, open_waits;
    int burst; /* of submits. It starts at 1, so that a refusal finds few others under way */
    int longest_burst;
    int room; /* for our unfinished jobs in the pool */
    int64_t backoff, resume_at;
};

/* `params` are those that the jobs share. It may ask the daemon for the size of their pool. */
void pace_start(struct pace *pace, const json_t *params, const struct bulk_plan *plan);
bool pace_is_idle(const struct pace *pace);
bool pace_allows_submit(const struct pace *pace, int64_t now);
/* After an acceptance. */
void pace_speed_up(struct pace *pace);
/* After a rejection. False if there is no more hope of room. */
bool pace_back_off(struct pace *pace);
/* After any reply; `made_room` if it tells of a job's end. */
void pace_resume_if_due(struct pace *pace, bool made_room);
