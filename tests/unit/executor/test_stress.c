/* Threads race every operation on one pool. JOBPOOL_STRESS_SEEDS sets the number of rounds. */
#include "daemon/executor/future.h"
#include "tests/unit/executor/fixture.h"

#define THREADS 3
#define STEPS 300

static struct probe {
    struct executor_task task;
    enum executor_outcome outcome;
    int32_t priority;
    executor_ticket ticket;
    atomic_int runs, completions, other_ends; /* refused, dropped, returned or removed */
} probes[THREADS][STEPS];
static int probe_counts[THREADS];
static atomic_int open_futures, stray_interrupts;
static unsigned round_seed;

static enum executor_outcome run_probe(struct executor_task *task) {
    struct probe *probe = CONTAINER_OF(task, struct probe, task);
    probe->runs++;
    if (probe->priority == 0)
        executor_sleep(20);
    stray_interrupts += executor_interrupted() && stats().state < EXECUTOR_STOP;
    return probe->outcome;
}

static void release_probe(struct executor_task *task, enum executor_release why) {
    struct probe *probe = CONTAINER_OF(task, struct probe, task);
    if (why == EXECUTOR_COMPLETED)
        probe->completions++;
    else
        probe->other_ends++;
}

static bool doze(void *argument, void **result) {
    (void)argument, (void)result;
    return executor_sleep(50) == 0;
}

static void close_future(void *argument) {
    (void)argument;
    open_futures--;
}

static struct executor_settings random_settings(unsigned *seed) {
    int core_size = rand_r(seed) % 3;
    struct executor_settings settings = sizes(core_size, core_size + 1 + rand_r(seed) % 3, 0);
    settings.policy = rand_r(seed) % 4;
    settings.queue_capacity = rand_r(seed) % 6 + (settings.policy == EXECUTOR_DISCARD_OLDEST);
    settings.keep_alive = rand_r(seed) % 3 ? 1 + rand_r(seed) % 100 : HOUR;
    settings.allow_core_timeout = rand_r(seed) % 2;
    settings.threads_first = rand_r(seed) % 2;
    return settings;
}

static void execute_probe(struct probe *probe, unsigned *seed) {
    static const struct executor_task_ops ops = {run_probe, release_probe};
    *probe = (struct probe){.task = {&ops}, .priority = rand_r(seed) % 3};
    probe->outcome = rand_r(seed) % 8 ? EXECUTOR_OK : 1 + rand_r(seed) % 2;
    enum executor_admission admission =
        (rand_r(seed) % 4 ? executor_execute_at : executor_try_execute)(
            pool, &probe->task, probe->priority, &probe->ticket);
    probe->other_ends += admission == EXECUTOR_REFUSED;
}

static void submit_and_cancel(unsigned *seed) {
    open_futures++;
    struct executor_future *future =
        executor_submit(pool, (struct executor_call){doze, NULL, close_future});
    executor_future_get(future, rand_r(seed) % 60, NULL);
    executor_future_cancel(future, rand_r(seed) % 4);
    executor_future_free(future);
}

static void disturb(unsigned *seed, bool late) {
    struct executor_settings settings = random_settings(seed);
    switch (rand_r(seed) % (late ? 11 : 8)) {
    case 0:
        executor_configure(pool, &settings);
        break;
    case 1:
        executor_set_core_size(pool, settings.core_size);
        break;
    case 2:
        executor_set_max_size(pool, settings.max_size);
        break;
    case 3:
        threads_fail = rand_r(seed) % 4 == 0;
        break;
    case 4:
        (rand_r(seed) % 4 ? executor_resume : executor_pause)(pool);
        break;
    case 5:
        (rand_r(seed) % 4 ? executor_release_wakeups : executor_hold_wakeups)(pool);
        break;
    case 6:
        executor_purge(pool);
        break;
    case 7:
        executor_prestart_core_thread(pool);
        break;
    case 8:
        executor_drain_queue(pool);
        break;
    default:
        (rand_r(seed) % 2 ? executor_shutdown : executor_shutdown_now)(pool);
    }
}

static void *race(void *argument) {
    int *count = argument, thread = count - probe_counts;
    struct probe *own = probes[thread];
    unsigned seed = round_seed * THREADS + thread;
    *count = 0;
    for (int step = 0; step < STEPS; step++) {
        int roll = rand_r(&seed) % 100;
        if (roll < 60 || *count == 0) {
            execute_probe(&own[(*count)++], &seed);
        } else if (roll < 70) {
            struct probe *probe = &own[*count - 1];
            probe->other_ends += roll % 2 ? executor_remove(pool, &probe->task)
                                          : executor_remove_ticket(pool, &probe->task,
                                                                   probe->priority, probe->ticket);
        } else if (roll < 80) {
            submit_and_cancel(&seed);
        } else {
            disturb(&seed, round_seed % 2 && step > STEPS * 3 / 4);
        }
    }
    return NULL;
}

static void run_round(void) {
    unsigned seed = round_seed;
    new_pool(random_settings(&seed));
    pthread_t threads[THREADS];
    for (int i = 0; i < THREADS; i++)
        ck_assert_int_eq(pthread_create(&threads[i], NULL, race, &probe_counts[i]), 0);
    for (int i = 0; i < THREADS; i++)
        pthread_join(threads[i], NULL);

    /* Shutdown wakes every worker, and so would hide a lost wake-up. */
    threads_fail = false;
    executor_release_wakeups(pool);
    executor_resume(pool);
    AWAIT(stats().active_count == 0 && stats().queue_size == 0);
    executor_shutdown(pool);
    ck_assert_msg(executor_await_termination(pool, PATIENCE), "seed %u: no end", round_seed);

    for (int i = 0; i < THREADS; i++)
        for (struct probe *probe = probes[i]; probe < probes[i] + probe_counts[i]; probe++)
            if (probe->runs != probe->completions || probe->runs + probe->other_ends != 1)
                ck_abort_msg("seed %u: %d runs, %d completions and %d other ends of one task",
                             round_seed, probe->runs, probe->completions, probe->other_ends);
    ck_assert_int_eq(stats().completed_task_count, seen.before);
    ck_assert_int_eq(seen.after, seen.before);
    ck_assert_int_le(stats().largest_pool_size, 5);
    ck_assert(seen.terminated == 1 && open_futures == 0 && stray_interrupts == 0);
    end_pool();
}

START_TEST(every_task_ends_exactly_once) {
    const char *seeds = getenv("JOBPOOL_STRESS_SEEDS");
    unsigned rounds = seeds ? atoi(seeds) : 60;
    for (round_seed = 0; round_seed < rounds; round_seed++)
        run_round();
}
END_TEST

Suite *test_suite(void) {
    return pool_suite("executor stress", (const TTest *[]){every_task_ends_exactly_once, NULL});
}
