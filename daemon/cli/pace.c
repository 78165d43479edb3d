#include "daemon/cli/pace.h"

#include "daemon/base/clock.h"
#include "daemon/cli/inputs.h"
#include "daemon/cli/session.h"

#include <sys/param.h>

enum {
    MAX_OPEN_SUBMITS = 1024,
    GUESSED_WORKERS = 16,
};

#define FIRST_BACKOFF (10 * MILLISECOND)
#define LAST_BACKOFF SECOND

/* With --wait, it sends what the pool can hold, and so does not meet the rejection policy. With
 * --max-fails it sends what can run, so that little is under way when it has to stop. */
static int room_in_pool(const char *task, const struct bulk_plan *plan) {
    if (!plan->wait)
        return INPUTS_MAX_HELD;
    AUTO_JSON json_t *stats = cli_call("stats", NULL);
    const char *name = get_text(json_object_get(json_object_get(stats, "tasks"), task), "pool");
    const json_t *pool = json_object_get(json_object_get(stats, "pools"), name);
    int64_t workers = get_int(pool, "max_size") ?: GUESSED_WORKERS;
    const json_t *capacity = json_object_get(pool, "queue_capacity");
    int64_t places = json_is_integer(capacity) ? json_integer_value(capacity) : INPUTS_MAX_HELD;
    return (int)MIN(workers + (plan->max_fails ? 0 : places), INPUTS_MAX_HELD);
}

void pace_start(struct pace *pace, const json_t *params, const struct bulk_plan *plan) {
    size_t shared_bytes = json_dumpb(params, NULL, 0, JSON_COMPACT);
    *pace = (struct pace){
        .burst = 1,
        .longest_burst = (int)MIN(howmany(INPUTS_MAX_BYTES, shared_bytes), MAX_OPEN_SUBMITS),
        .room = room_in_pool(get_text(params, "task"), plan),
        .backoff = FIRST_BACKOFF,
    };
}

bool pace_is_idle(const struct pace *pace) {
    return pace->open_submits + pace->open_waits == 0;
}

bool pace_allows_submit(const struct pace *pace, int64_t now) {
    return now >= pace->resume_at && pace->open_submits < pace->burst &&
           pace->open_submits + pace->open_waits < pace->room;
}

void pace_speed_up(struct pace *pace) {
    pace->backoff = FIRST_BACKOFF;
    pace->burst = MIN(pace->burst + 1, pace->longest_burst);
}

/* Others are using the pool too. The end of one of our jobs will make room; with none, only time
 * can, and it gets about a second. */
bool pace_back_off(struct pace *pace) {
    bool alone = pace_is_idle(pace);
    if (alone && pace->backoff > LAST_BACKOFF)
        return false;
    pace->burst = 1;
    pace->resume_at = alone ? clock_monotonic() + pace->backoff : FOREVER;
    pace->backoff *= alone ? 2 : 1;
    return true;
}

void pace_resume_if_due(struct pace *pace, bool made_room) {
    if (pace->resume_at == FOREVER && (made_room || pace_is_idle(pace)))
        pace->resume_at = 0;
}
