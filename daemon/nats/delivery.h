/* One delivery of a job, from the claim to the recorded outcome. Each has a thread of its own.
 *
 * Only a host that has just created the claim may give the job to its daemon, and a claim is
 * deleted only when the job cannot have started or is idempotent. So no other job starts twice. */
#pragma once

#include "daemon/nats/records.h"

enum settlement {
    SETTLE_DONE,      /* it has an outcome: remove it from the queue */
    SETTLE_GIVE_BACK, /* deliver it again after `delay` */
    SETTLE_LEAVE,     /* another host is looking after it */
};

struct delivery {
    struct job_name job;
    struct slice message; /* absent if another host handed the delivery over */
    bool redelivered, idempotent;
    /* Called when the delivery goes on without needing one of the daemon's workers. */
    void (*rest)(struct delivery *delivery);
    /* Asks the host of that name to take over. */
    bool (*hand_over)(struct delivery *delivery, const char *host);

    int64_t delay;
    json_t *recorded; /* the outcome, if this delivery recorded it; the caller's to free */
};

enum settlement delivery_attend(struct delivery *delivery);
