/* Admission: the four steps, the policies, priorities, pausing and the room hook. */
#include "tests/unit/executor/fixture.h"

#include <semaphore.h>
#include <stdio.h>
#include <string.h>

static enum executor_admission execute_at(struct job *job, int32_t priority) {
    return executor_execute_at(pool, &job->task, priority, NULL);
}

static void new_pool_with(enum executor_policy policy, int64_t queue_capacity) {
    struct executor_settings settings = sizes(1, 1, queue_capacity);
    settings.policy = policy;
    new_pool(settings);
}

START_TEST(takes_the_four_steps) {
    new_pool(sizes(2, 3, 1));
    finish(admit(EXECUTOR_BY_CORE_WORKER));
    admit(EXECUTOR_BY_CORE_WORKER); /* though the first is idle */
    struct job *reusing = admit(EXECUTOR_BY_QUEUE);
    struct job *queued = admit(EXECUTOR_BY_QUEUE);
    admit(EXECUTOR_BY_EXTRA_WORKER);
    admit(EXECUTOR_REFUSED);
    AWAIT(reusing->running);
    ck_assert_str_eq(reusing->thread, "pool-1");
    ck_assert_int_eq(queued->runs, 0);
    ck_assert(executor_get_pool_size(pool) == 3 && executor_get_largest_pool_size(pool) == 3);
    ck_assert(executor_get_active_count(pool) == 3 && stats().queue_size == 1);
    ck_assert(executor_get_task_count(pool) == 5 && executor_get_completed_task_count(pool) == 1);
}
END_TEST

START_TEST(threads_first_grows_only_without_an_idle_worker) {
    struct executor_settings settings = sizes(1, 3, 5);
    settings.threads_first = true;
    new_pool(settings);
    finish(admit(EXECUTOR_BY_CORE_WORKER));
    admit(EXECUTOR_BY_QUEUE);
    admit(EXECUTOR_BY_EXTRA_WORKER);
    admit(EXECUTOR_BY_EXTRA_WORKER);
    struct job *queued = admit(EXECUTOR_BY_QUEUE);
    ck_assert_int_eq(stats().queue_size, 1);
    executor_set_max_size(pool, 9);
    AWAIT(queued->running);
    ck_assert_int_eq(stats().pool_size, 4);
}
END_TEST

/* The worked example. All jobs take equally long, so the caller's, the last to start, ends last. */
#define EXAMPLE_JOBS 20
static struct job *example[EXAMPLE_JOBS];

static void *submit_example(void *unused) {
    for (int i = 0; i < EXAMPLE_JOBS; i++)
        executor_execute(pool, &example[i]->task);
    return unused;
}

static int running_examples(struct job **wave, char *text) {
    int count = 0;
    *text = '\0';
    for (int i = 0; i < EXAMPLE_JOBS; i++)
        if (example[i]->running) {
            text += sprintf(text, "%s%d", count ? " " : "", i + 1);
            wave[count++] = example[i];
        }
    return count;
}

static void check_waves(const char *const *waves) {
    for (int i = 0; i < EXAMPLE_JOBS; i++)
        example[i] = held_job();
    pthread_t submitter;
    pthread_create(&submitter, NULL, submit_example, NULL);
    for (; *waves; waves++) {
        struct job *wave[EXAMPLE_JOBS], *on_caller = NULL;
        char text[3 * EXAMPLE_JOBS];
        int count = 0;
        AWAIT((count = running_examples(wave, text)) && strcmp(text, *waves) == 0);
        for (int i = 0; i < count; i++)
            if (strcmp(wave[i]->thread, "caller") == 0)
                on_caller = wave[i];
            else
                finish(wave[i]);
        if (on_caller)
            finish(on_caller);
    }
    pthread_join(submitter, NULL);
    ck_assert_int_eq(stats().active_count, 0);
}

START_TEST(worked_example_cold_and_warm) {
    struct executor_settings settings = sizes(3, 4, 10);
    settings.policy = EXECUTOR_CALLER_RUNS;
    new_pool(settings);
    check_waves(
        (const char *[]){"1 2 3 14 15", "4 5 6 7 20", "8 9 10 11", "12 13 16 17", "18 19", NULL});
    check_waves(
        (const char *[]){"1 2 3 4 15", "5 6 7 8 20", "9 10 11 12", "13 14 16 17", "18 19", NULL});
}
END_TEST

static sem_t released;

static enum executor_outcome do_nothing(struct executor_task *task) {
    (void)task;
    return EXECUTOR_OK;
}

static void post_release(struct executor_task *task, enum executor_release why) {
    (void)task;
    if (why == EXECUTOR_COMPLETED)
        sem_post(&released);
}

/* Each burst follows the releases of the one before at once. Returns how many were refused. */
static int send_bursts(int workers, int64_t queue_capacity, int trials) {
    static const struct executor_task_ops ops = {do_nothing, post_release};
    static struct executor_task task = {&ops};
    sem_init(&released, 0, 0);
    new_pool(sizes(workers, workers, queue_capacity));
    executor_prestart_all_core_threads(pool);
    int refused = 0;
    for (int trial = 0; trial < trials; trial++) {
        int accepted = 0;
        for (int i = 0; i < workers; i++)
            accepted += executor_execute(pool, &task) == EXECUTOR_BY_QUEUE;
        refused += workers - accepted;
        while (accepted-- > 0)
            sem_wait(&released);
    }
    return refused;
}

START_TEST(idle_workers_never_reject_a_burst) {
    ck_assert_int_eq(send_bursts(4, 1, 10000), 0);
    ck_assert_int_eq(stats().completed_task_count, 40000);
}
END_TEST

START_TEST(hand_off_has_room_as_soon_as_a_task_is_released) {
    ck_assert_int_eq(send_bursts(1, 0, 2000), 0);
}
END_TEST

START_TEST(one_wake_up_starts_a_whole_burst) {
    struct job *burst[50];
    new_pool(sizes(ARRAY_SIZE(burst), ARRAY_SIZE(burst), 0));
    executor_prestart_all_core_threads(pool);
    AWAIT(seen.idle == ARRAY_SIZE(burst));
    executor_hold_wakeups(pool);
    for (size_t i = 0; i < ARRAY_SIZE(burst); i++)
        burst[i] = admit(EXECUTOR_BY_QUEUE);
    admit(EXECUTOR_REFUSED);
    ck_assert(stats().queue_size == 0 && stats().active_count == ARRAY_SIZE(burst));
    executor_release_wakeups(pool);
    for (size_t i = 0; i < ARRAY_SIZE(burst); i++)
        AWAIT(burst[i]->running);
}
END_TEST

static struct job *awaited;

static void await_other_job(struct job *job) {
    (void)job;
    AWAIT(awaited->running);
}

START_TEST(caller_runs_does_not_hold_up_a_burst) {
    new_pool_with(EXECUTOR_CALLER_RUNS, 0);
    finish(admit(EXECUTOR_BY_CORE_WORKER));
    executor_hold_wakeups(pool);
    awaited = admit(EXECUTOR_BY_QUEUE);
    struct job *job = quick_job();
    job->action = await_other_job;
    ck_assert_int_eq(execute_at(job, 0), EXECUTOR_BY_CALLER);
    ck_assert_int_eq(job->releases[EXECUTOR_COMPLETED], 1);
    ck_assert_int_eq(seen.before, 2);
}
END_TEST

START_TEST(priorities_order_the_queue_but_not_a_promised_task) {
    new_pool(sizes(1, 1, EXECUTOR_UNBOUNDED));
    finish(admit(EXECUTOR_BY_CORE_WORKER));
    static const int priorities[] = {-9, 0, INT32_MAX, 0, INT32_MIN, INT32_MAX};
    static const int start_orders[] = {2, 5, 3, 6, 7, 4};
    struct job *jobs[ARRAY_SIZE(priorities)];
    executor_hold_wakeups(pool);
    for (size_t i = 0; i < ARRAY_SIZE(jobs); i++)
        execute_at(jobs[i] = i ? quick_job() : held_job(), priorities[i]);
    executor_release_wakeups(pool);
    finish(jobs[0]);
    await_completion(jobs[4]);
    for (size_t i = 0; i < ARRAY_SIZE(jobs); i++)
        ck_assert_int_eq(jobs[i]->start_order, start_orders[i]);
}
END_TEST

START_TEST(discard_oldest_drops_one_task_of_the_lowest_priority) {
    new_pool_with(EXECUTOR_DISCARD_OLDEST, 3);
    finish(admit(EXECUTOR_BY_CORE_WORKER));
    struct job *promised = held_job(), *high = quick_job(), *older = quick_job();
    executor_hold_wakeups(pool);
    execute_at(promised, -5);
    execute_at(high, 1);
    execute_at(older, 0);
    execute_at(quick_job(), 0);
    executor_set_queue_capacity(pool, 1);
    ck_assert_int_eq(stats().queue_size, 3);
    ck_assert_int_eq(execute_at(quick_job(), 0), EXECUTOR_BY_QUEUE);
    ck_assert_int_eq(older->releases[EXECUTOR_DROPPED], 1);
    ck_assert_int_eq(stats().queue_size, 3);
    executor_release_wakeups(pool);
    finish(promised);
    await_completion(high);
}
END_TEST

START_TEST(policies_drop_the_new_task_after_shutdown) {
    for (int policy = EXECUTOR_CALLER_RUNS; policy <= EXECUTOR_DISCARD_OLDEST; policy++) {
        new_pool_with(policy, 1);
        executor_shutdown(pool);
        struct job *job = admit(EXECUTOR_DISCARDED);
        ck_assert(job->runs == 0 && job->releases[EXECUTOR_DROPPED] == 1);
        end_pool();
    }
}
END_TEST

static enum executor_admission grow_and_retry(void *context, struct executor_task *task) {
    (void)context;
    executor_set_max_size(pool, 2);
    return executor_try_execute(pool, task, 0, NULL);
}

START_TEST(a_custom_handler_may_call_the_pool) {
    hooks.rejected = grow_and_retry;
    new_pool_with(EXECUTOR_DISCARD, 0);
    hooks.rejected = NULL;
    admit(EXECUTOR_BY_CORE_WORKER);
    admit(EXECUTOR_BY_EXTRA_WORKER);
    admit(EXECUTOR_REFUSED);
}
END_TEST

START_TEST(a_task_may_be_queued_twice_and_removed_by_stay) {
    new_pool(sizes(1, 1, 3));
    struct job *blocker = admit(EXECUTOR_BY_CORE_WORKER), *job = quick_job();
    executor_ticket tickets[3];
    for (size_t i = 0; i < ARRAY_SIZE(tickets); i++)
        executor_execute_at(pool, &job->task, 7, &tickets[i]);
    ck_assert(!executor_remove(pool, &blocker->task));
    ck_assert(executor_remove(pool, &job->task));
    ck_assert(!executor_remove_ticket(pool, &job->task, 7, tickets[0]));
    ck_assert(executor_remove_ticket(pool, &job->task, 7, tickets[2]));
    finish(blocker);
    await_completion(job);
    ck_assert(!executor_remove_ticket(pool, &job->task, 7, tickets[1]));
    ck_assert_int_eq(job->runs, 1);
}
END_TEST

START_TEST(a_paused_pool_only_queues) {
    new_pool(sizes(2, 4, 2));
    finish(admit(EXECUTOR_BY_CORE_WORKER));
    executor_pause(pool);
    struct job *first = admit(EXECUTOR_BY_QUEUE), *second = admit(EXECUTOR_BY_QUEUE);
    admit(EXECUTOR_REFUSED);
    struct executor_stats now = stats();
    ck_assert(now.paused && now.pool_size == 1 && now.active_count == 0 && now.queue_size == 2);
    executor_resume(pool);
    AWAIT(first->running && second->running);
    ck_assert_int_eq(stats().pool_size, 2);
}
END_TEST

static void ask_for_room(void) {
    seen.room = 0;
    ck_assert_int_eq(executor_try_execute(pool, &quick_job()->task, 0, NULL), EXECUTOR_REFUSED);
    ck_assert_int_eq(seen.room, 0);
}

START_TEST(the_room_hook_fires_once_for_each_kind_of_room) {
    new_pool_with(EXECUTOR_DISCARD, 1);
    struct job *running = admit(EXECUTOR_BY_CORE_WORKER), *queued = admit(EXECUTOR_BY_QUEUE);
    ask_for_room();
    executor_remove(pool, &queued->task);
    ck_assert_int_eq(seen.room, 1);

    queued = admit(EXECUTOR_BY_QUEUE);
    ask_for_room();
    finish(running);
    ck_assert_int_eq(seen.room, 1);

    executor_set_queue_capacity(pool, 0);
    ask_for_room();
    finish(queued);
    ck_assert_int_eq(seen.room, 1);

    executor_pause(pool);
    ask_for_room();
    executor_resume(pool);
    ck_assert_int_eq(seen.room, 1);

    running = admit(EXECUTOR_BY_QUEUE);
    ask_for_room();
    executor_set_max_size(pool, 2);
    ck_assert_int_eq(seen.room, 1);

    executor_set_max_size(pool, 1);
    ask_for_room();
    threads_fail = true;
    running->outcome = EXECUTOR_FATAL;
    finish(running);
    ck_assert_int_eq(seen.room, 0); /* a retry would only fail to start a thread again */
    executor_replenish(pool);
    ck_assert_int_eq(seen.room, 1);

    ask_for_room();
    executor_shutdown(pool);
    ck_assert_int_eq(seen.room, 1);
    ask_for_room();
}
END_TEST

Suite *test_suite(void) {
    return pool_suite("executor admission",
                      (const TTest *[]){
                          takes_the_four_steps,
                          threads_first_grows_only_without_an_idle_worker,
                          worked_example_cold_and_warm,
                          idle_workers_never_reject_a_burst,
                          hand_off_has_room_as_soon_as_a_task_is_released,
                          one_wake_up_starts_a_whole_burst,
                          caller_runs_does_not_hold_up_a_burst,
                          priorities_order_the_queue_but_not_a_promised_task,
                          discard_oldest_drops_one_task_of_the_lowest_priority,
                          policies_drop_the_new_task_after_shutdown,
                          a_custom_handler_may_call_the_pool,
                          a_task_may_be_queued_twice_and_removed_by_stay,
                          a_paused_pool_only_queues,
                          the_room_hook_fires_once_for_each_kind_of_room,
                          NULL,
                      });
}
