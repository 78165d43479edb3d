#include "daemon/nats/room.h"

#include "daemon/base/clock.h"
#include "daemon/base/log.h"
#include "daemon/nats/host.h"
#include "daemon/nats/queue.h"

#include <limits.h>
#include <sys/param.h>

/* A task with a backlog gets a short pull for each free worker. Any other gets one long pull that
 * reserves no worker, so that idle tasks cannot starve busy ones; what it brings when no worker is
 * free goes straight back. */
#define SHORT_PULL (100 * MILLISECOND)
#define LONG_PULL (2 * SECOND)
#define RECOUNT_PULLS (3 * SECOND) /* a pull that was lost with a server is never answered */
#define RELIST_TASKS SECOND

struct room_pool {
    char *name;
    int64_t workers; /* those that the daemon's other clients leave to us */
    int64_t taken, released, released_before_survey;
    int64_t reserved; /* by short pulls; counted anew in each room_fill */
    UT_hash_handle hh;
};

pthread_mutex_t room_lock = PTHREAD_MUTEX_INITIALIZER;
struct room_task *room_tasks;
bool room_daemon_is_new = true;
const char *room_inbox;

static struct room_pool *pools;
static json_t *stats; /* NULL while the daemon is away */
static int64_t surveyed_at;
static bool closed;

struct room_task *room_find(const char *name) {
    struct room_task *task;
    HASH_FIND_STR(room_tasks, name, task);
    return task;
}

static struct room_pool *pool_named(const char *name) {
    struct room_pool *pool;
    HASH_FIND_STR(pools, name, pool);
    if (!pool) {
        pool = xcalloc(1, sizeof *pool);
        pool->name = xstrdup(name);
        HASH_ADD_STR(pools, name, pool);
    }
    return pool;
}

static void note_tasks(json_t *offered) {
    struct room_task *task;
    for (task = room_tasks; task; task = task->hh.next)
        task->offered = false;
    const char *name;
    json_t *about;
    json_object_foreach (offered, name, about) {
        if (!(task = room_find(name))) {
            AUTO_FREE char *token = queue_token(name);
            task = xcalloc(1, sizeof *task);
            task->name = xstrdup(name);
            task->inbox = xasprintf("%s.%s", room_inbox, token);
            task->counts = json_object();
            HASH_ADD_STR(room_tasks, name, task);
        }
        task->offered = true;
        task->pool = pool_named(get_text(about, "pool"));
        if (!json_equal(task->definition, about))
            task->configured = false;
        json_decref(task->definition);
        task->definition = json_deep_copy(about);
        task->limit = (int)get_int(about, "max_concurrent") ?: INT_MAX;
    }
}

/* Past its core size, a pool that queues first adds workers only for a full queue. */
static int64_t ready_workers(const json_t *pool) {
    const json_t *capacity = json_object_get(pool, "queue_capacity");
    if (get_bool(pool, "paused") || !has_text(pool, "state", "running"))
        return 0;
    if (has_text(pool, "growth", "threads_first") ||
        (json_is_integer(capacity) && json_integer_value(capacity) == 0))
        return get_int(pool, "max_size");
    return MAX(1, get_int(pool, "core_size"));
}

static void note_load(void) {
    const json_t *daemon = json_object_get(stats, "daemon");
    bool usable = has_text(daemon, "state", "running") && has_text(daemon, "storage", "ok");
    for (struct room_pool *pool = pools; pool; pool = pool->hh.next) {
        const json_t *load = json_object_get(room_pool_stats(), pool->name);
        int64_t ours_at_most = pool->taken - pool->released_before_survey;
        int64_t others = get_int(load, "running") + get_int(load, "queued") - ours_at_most;
        pool->workers = usable ? ready_workers(load) - MAX(0, others) : 0;
    }
}

void room_survey(void) {
    static pthread_mutex_t survey_lock = PTHREAD_MUTEX_INITIALIZER;
    static struct local local;
    static int64_t fresh_until, listed_until;
    pthread_mutex_lock(&survey_lock);
    int64_t start = clock_monotonic();
    if (start < fresh_until) {
        pthread_mutex_unlock(&survey_lock);
        return;
    }
    pthread_mutex_lock(&room_lock);
    for (struct room_pool *pool = pools; pool; pool = pool->hh.next)
        pool->released_before_survey = pool->released;
    pthread_mutex_unlock(&room_lock);

    bool relist = local_is_lost(&local) || start >= listed_until;
    AUTO_JSON json_t *tasks = relist ? local_call(&local, "tasks", NULL) : NULL;
    json_t *now = tasks || !relist ? local_call(&local, "stats", NULL) : NULL;

    pthread_mutex_lock(&room_lock);
    if (stats && !now)
        log_warning("lost the daemon (%s); reconnecting", local.error.message);
    room_daemon_is_new |= !now;
    json_decref(stats);
    stats = now;
    surveyed_at = clock_monotonic();
    if (tasks) {
        note_tasks(json_object_get(tasks, "tasks"));
        listed_until = surveyed_at + RELIST_TASKS;
    }
    note_load();
    /* Surveys take at most a tenth of the time. */
    fresh_until = surveyed_at + MIN(10 * (surveyed_at - start), SHORT_PULL);
    pthread_mutex_unlock(&room_lock);
    pthread_mutex_unlock(&survey_lock);
}

bool room_daemon_is_up(void) {
    return stats && clock_monotonic() - surveyed_at < this_host.lost_after;
}

json_t *room_pool_stats(void) {
    return json_object_get(stats, "pools");
}

static int64_t free_workers(const struct room_task *task) {
    const struct room_pool *pool = task->pool;
    if (closed || room_daemon_is_new || !task->offered)
        return 0;
    return MIN(pool->workers - (pool->taken - pool->released), task->limit - task->busy);
}

struct room_pool *room_take(struct room_task *task) {
    if (free_workers(task) <= 0)
        return NULL;
    task->busy++;
    task->pool->taken++;
    return task->pool;
}

void room_release(struct room_task *task, struct room_pool *pool) {
    task->busy--;
    pool->released++;
}

static bool pull(struct room_task *task) {
    struct room_pool *pool = task->pool;
    if (!task->bound || task->pulls >= MIN(free_workers(task), MAX(1, task->backlog)) ||
        (task->backlog && pool->reserved >= pool->workers - (pool->taken - pool->released)))
        return false;
    task->pulls++;
    task->unanswered_since = task->unanswered_since ?: clock_monotonic();
    pool->reserved += task->backlog > 0;
    queue_pull(task->name, task->inbox, task->backlog ? SHORT_PULL : LONG_PULL);
    return true;
}

void room_fill(void) {
    static int64_t recount_at;
    static struct room_task *last_served;
    int64_t now = clock_monotonic();
    bool recount = now >= recount_at;
    if (recount)
        recount_at = now + RECOUNT_PULLS;
    for (struct room_pool *pool = pools; pool; pool = pool->hh.next)
        pool->reserved = 0;
    for (struct room_task *task = room_tasks; task; task = task->hh.next) {
        /* A deleted consumer says nothing at all. */
        if (task->unanswered_since && now - task->unanswered_since > RECOUNT_PULLS) {
            task->bound = false;
            task->unanswered_since = task->pulls = 0;
        }
        task->pulls = recount ? 0 : task->pulls;
        task->pool->reserved += MIN(task->pulls, task->backlog);
    }
    /* The tasks of a pool take turns, until a whole round has pulled nothing. */
    struct room_task *task = last_served;
    for (unsigned idle = 0; idle < HASH_COUNT(room_tasks); idle++) {
        task = task && task->hh.next ? task->hh.next : room_tasks;
        if (pull(task)) {
            idle = -1U;
            last_served = task->backlog ? task : last_served;
        }
    }
}

void room_close(void) {
    closed = true;
}
