/* Pool settings that are possible, but seldom do what their author expects. */
#include "config/config.h"

#include <inttypes.h>
#include <sys/param.h>

enum {
    LARGE_QUEUE = 1000
};

static void explain_pool(const char *name, const struct pool_settings *pool, struct buffer *out) {
    int64_t queue = pool->queue_capacity;
    /* A pool with a core size of 0 still starts one worker for a queued job. */
    int usual_size = MAX(pool->core_size, 1);
    bool grows_late = pool->growth == GROWTH_QUEUE_FIRST && pool->max_size > usual_size;
    if (grows_late && queue >= LARGE_QUEUE) {
        buffer_printf(out,
                      "pool %s: max_size %d will hardly ever be reached, because the pool grows "
                      "past %d only when its queue is full, and ",
                      name, pool->max_size, usual_size);
        if (queue == CONFIG_UNBOUNDED)
            buffer_add_text(out, "an unbounded queue never is");
        else
            buffer_printf(out, "that takes %" PRId64 " jobs", queue);
        buffer_add_text(out, "; set `growth: threads_first`, or a smaller queue_capacity\n");
    }
    if (queue > 0 && queue < pool->max_size)
        buffer_printf(out,
                      "pool %s: queue_capacity %" PRId64 " is smaller than max_size %d, so the "
                      "queue cannot hold a next job for each worker, and a short burst on a busy "
                      "pool meets the rejection policy (%s); raise queue_capacity\n",
                      name, queue, pool->max_size, pool_rejection_names[pool->rejection]);
    if (grows_late && queue > 0 && queue < LARGE_QUEUE)
        buffer_printf(out,
                      "pool %s: start order can differ from submission order, because a job that "
                      "finds the queue full starts on an extra worker and overtakes the queued "
                      "ones; to keep the order, set `growth: threads_first` or make core_size "
                      "equal to max_size\n",
                      name);
    if (pool->rejection == REJECTION_CALLER_RUNS && queue > 0 && queue != CONFIG_UNBOUNDED)
        buffer_printf(out,
                      "pool %s: start order can differ from submission order, because caller_runs "
                      "starts a job that finds the pool full at once, and it overtakes the queued "
                      "ones; to keep the order, set `rejection: block`\n",
                      name);
}

void config_explain_traps(const struct config *config, struct buffer *out) {
    for (size_t i = 0; i < config->pool_count; i++)
        explain_pool(config->pools[i].name, &config->pools[i].settings, out);
}
