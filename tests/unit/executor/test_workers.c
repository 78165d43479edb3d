/* Workers: failures, keep-alive, live settings, the thread factory and shutdown. */
#include "tests/unit/executor/fixture.h"

#include <fcntl.h>
#include <signal.h>
#include <string.h>
#include <sys/resource.h>

static struct job *run_to_end(struct job *job) {
    ck_assert_int_ne(executor_execute(pool, &job->task), EXECUTOR_REFUSED);
    await_completion(job);
    return job;
}

static struct job *run_action(void (*action)(struct job *)) {
    struct job *job = quick_job();
    job->action = action;
    return run_to_end(job);
}

static struct executor_stats at_release;

static void note_stats(struct job *job) {
    (void)job;
    at_release = stats();
}

START_TEST(outcomes_decide_the_hooks_and_the_workers_fate) {
    static const struct {
        enum executor_outcome before, task, after;
        int runs, failures, uncaught;
    } cases[] = {
        {EXECUTOR_OK, EXECUTOR_OK, EXECUTOR_OK, 1, 0, 0},
        {EXECUTOR_OK, EXECUTOR_FAILED, EXECUTOR_OK, 1, 1, 0},
        {EXECUTOR_OK, EXECUTOR_FATAL, EXECUTOR_OK, 1, 1, 1},
        {EXECUTOR_OK, EXECUTOR_OK, EXECUTOR_FATAL, 1, 0, 1},
        {EXECUTOR_OK, EXECUTOR_FATAL, EXECUTOR_FATAL, 1, 1, 1},
        {EXECUTOR_FAILED, EXECUTOR_OK, EXECUTOR_OK, 0, 0, 0},
        {EXECUTOR_FATAL, EXECUTOR_OK, EXECUTOR_OK, 0, 0, 1},
    };
    for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
        new_pool(sizes(1, 1, 0));
        struct job *job = quick_job();
        job->before_outcome = cases[i].before;
        job->outcome = cases[i].task;
        job->after_outcome = cases[i].after;
        job->on_release = note_stats;
        run_to_end(job);
        ck_assert_int_eq(job->runs, cases[i].runs);
        ck_assert_int_eq(seen.after, cases[i].runs);
        ck_assert_int_eq(seen.failures, cases[i].failures);
        ck_assert_int_eq(seen.uncaught, cases[i].uncaught);
        ck_assert(at_release.pool_size == 1 && at_release.active_count == 0);
        ck_assert_int_eq(at_release.completed_task_count, 1);
        ck_assert_str_eq(run_to_end(quick_job())->thread, cases[i].uncaught ? "pool-2" : "pool-1");
        end_pool();
    }
}
END_TEST

static void fill_and_empty(int core_size, int max_size) {
    struct job *jobs[16];
    for (int i = 0; i < max_size; i++)
        jobs[i] = admit(i < core_size ? EXECUTOR_BY_CORE_WORKER : EXECUTOR_BY_EXTRA_WORKER);
    for (int i = 0; i < max_size; i++)
        finish(jobs[i]);
}

START_TEST(timeouts_that_coincide_stop_at_core_size) {
    new_pool(sizes(3, 16, 0));
    fill_and_empty(3, 16);
    ck_assert_int_eq(executor_set_keep_alive(pool, MILLISECOND), 0);
    AWAIT(seen.exits >= 13);
    run_to_end(quick_job());
    ck_assert_int_eq(stats().pool_size, 3);

    ck_assert_int_eq(executor_allow_core_timeout(pool, true), 0);
    AWAIT(seen.exits == 16);
    ck_assert(stats().pool_size == 0 && stats().largest_pool_size == 16);
}
END_TEST

START_TEST(a_trickle_of_work_does_not_keep_spare_workers) {
    struct executor_settings settings = sizes(1, 8, 0);
    settings.keep_alive = 50 * MILLISECOND;
    new_pool(settings);
    fill_and_empty(1, 8);
    AWAIT(run_to_end(quick_job()) && stats().pool_size <= 2);
}
END_TEST

START_TEST(the_last_worker_stays_for_the_queue) {
    struct executor_settings settings = sizes(0, 4, EXECUTOR_UNBOUNDED);
    settings.keep_alive = 0;
    new_pool(settings);
    for (int i = 0; i < 100; i++)
        executor_execute(pool, &quick_job()->task);
    AWAIT(stats().completed_task_count == 100 && stats().pool_size == 0);
    ck_assert_int_eq(stats().largest_pool_size, 1);
}
END_TEST

START_TEST(idle_workers_beyond_a_lowered_max_are_no_room) {
    struct executor_settings settings = sizes(8, 8, 0);
    settings.keep_alive = FOREVER;
    new_pool(settings);
    ck_assert(executor_prestart_core_thread(pool));
    ck_assert_int_eq(executor_prestart_all_core_threads(pool), 7);
    ck_assert(!executor_prestart_core_thread(pool));
    ck_assert_int_eq(executor_set_sizes(pool, 0, 1), 0);
    struct job *job = admit(EXECUTOR_BY_QUEUE);
    admit(EXECUTOR_REFUSED);
    AWAIT(job->running && stats().pool_size == 1);
}
END_TEST

START_TEST(impossible_settings_change_nothing) {
    struct executor_settings good = sizes(2, 3, 1), bad = good;
    good.policy = EXECUTOR_DISCARD_OLDEST;
    good.allow_core_timeout = true;
    new_pool(good);
    ck_assert_int_eq(executor_set_core_size(pool, 4), -EINVAL);
    ck_assert_int_eq(executor_set_core_size(pool, -1), -EINVAL);
    ck_assert_int_eq(executor_set_max_size(pool, 1), -EINVAL);
    ck_assert_int_eq(executor_set_sizes(pool, 0, 0), -EINVAL);
    ck_assert_int_eq(executor_set_keep_alive(pool, 0), -EINVAL);
    ck_assert_int_eq(executor_set_queue_capacity(pool, 0), -EINVAL);
    ck_assert_int_eq(executor_set_policy(pool, EXECUTOR_DISCARD_OLDEST + 1), -EINVAL);
    bad.stack_size = 1;
    ck_assert_int_eq(executor_configure(pool, &bad), -EINVAL);
    ck_assert_int_eq(executor_new(&bad, NULL, &pool), -EINVAL);
    ck_assert_ptr_nonnull(strstr(executor_check_settings(&bad), "stack_size"));
    ck_assert(executor_get_core_size(pool) == 2 && executor_get_max_size(pool) == 3);
    ck_assert(executor_get_keep_alive(pool) == HOUR && executor_allows_core_timeout(pool));
    ck_assert_int_eq(executor_get_policy(pool), good.policy);
}
END_TEST

static void reshape_own_pool(struct job *job) {
    (void)job;
    executor_set_sizes(pool, 0, 1);
    executor_set_keep_alive(pool, 1);
    executor_shutdown(pool);
}

START_TEST(setters_and_shutdown_interrupt_no_task) {
    new_pool(sizes(2, 2, 0));
    struct job *other = admit(EXECUTOR_BY_CORE_WORKER);
    ck_assert(!run_action(reshape_own_pool)->interrupted);
    finish(other);
    ck_assert(!other->interrupted);
}
END_TEST

static char kernel_name[16];
static sigset_t mask;
static size_t stack_size;
static int interrupt_fd;

static void inspect_thread(struct job *job) {
    (void)job;
    pthread_getname_np(pthread_self(), kernel_name, sizeof kernel_name);
    pthread_sigmask(SIG_BLOCK, NULL, &mask);
    pthread_attr_t attributes;
    pthread_getattr_np(pthread_self(), &attributes);
    pthread_attr_getstacksize(&attributes, &stack_size);
    pthread_attr_destroy(&attributes);
}

START_TEST(threads_get_a_name_a_stack_and_no_signals) {
    struct executor_settings settings = sizes(2, 2, 0);
    settings.thread_name_prefix = "a-rather-long-prefix-";
    settings.stack_size = 3 * EXECUTOR_DEFAULT_STACK_SIZE;
    ck_assert_int_eq(executor_new(&settings, NULL, &pool), 0);
    ck_assert_str_eq(run_action(inspect_thread)->thread, "a-rather-long-prefix-1");
    ck_assert_str_eq(kernel_name, "a-rather-long-1");
    ck_assert_uint_ge(stack_size, settings.stack_size);
    ck_assert(sigismember(&mask, SIGTERM) && sigismember(&mask, SIGCHLD));
    ck_assert(!sigismember(&mask, SIGSEGV));

    settings.thread_name_prefix = "xééééééé";
    executor_configure(pool, &settings);
    run_action(inspect_thread);
    ck_assert_str_eq(kernel_name, "xéééééé2");
    inspect_thread(NULL);
    ck_assert(!sigismember(&mask, SIGTERM));
}
END_TEST

static void get_interrupt_fd(struct job *job) {
    (void)job;
    interrupt_fd = executor_interrupt_fd();
}

static void get_interrupt_fd_past_the_limit(struct job *job) {
    struct rlimit limit;
    getrlimit(RLIMIT_NOFILE, &limit);
    setrlimit(RLIMIT_NOFILE, &(struct rlimit){0, limit.rlim_max});
    get_interrupt_fd(job);
    setrlimit(RLIMIT_NOFILE, &limit);
}

START_TEST(the_interrupt_fd_lives_as_long_as_its_worker) {
    ck_assert_int_eq(executor_interrupt_fd(), -ESRCH);
    new_pool(sizes(1, 1, 0));
    run_action(get_interrupt_fd_past_the_limit);
    ck_assert_int_eq(interrupt_fd, -EMFILE);
    run_action(get_interrupt_fd);
    ck_assert_int_eq(fcntl(interrupt_fd, F_GETFD), FD_CLOEXEC);
    end_pool();
    ck_assert_int_eq(fcntl(interrupt_fd, F_GETFD), -1);
}
END_TEST

START_TEST(a_failing_factory_loses_no_task) {
    new_pool(sizes(2, 3, 2));
    threads_fail = true;
    struct job *first = admit(EXECUTOR_BY_QUEUE), *second = admit(EXECUTOR_BY_QUEUE);
    admit(EXECUTOR_REFUSED);
    ck_assert_int_eq(seen.thread_failed, 3);
    ck_assert(stats().pool_size == 0 && stats().largest_pool_size == 0);
    threads_fail = false;
    executor_replenish(pool);
    AWAIT(first->running && second->running);
    ck_assert_int_eq(stats().pool_size, 2);
}
END_TEST

START_TEST(free_returns_what_nothing_would_run) {
    new_pool(sizes(1, 1, 1));
    threads_fail = true;
    struct job *job = admit(EXECUTOR_BY_QUEUE);
    executor_free(pool);
    pool = NULL;
    ck_assert(job->releases[EXECUTOR_RETURNED] == 1 && seen.terminated == 1);
}
END_TEST

START_TEST(shutdown_drains_the_queue_even_if_a_worker_dies) {
    new_pool(sizes(1, 1, 1));
    struct job *dying = admit(EXECUTOR_BY_CORE_WORKER), *queued = admit(EXECUTOR_BY_QUEUE);
    ck_assert(!executor_is_shutdown(pool) && !executor_is_terminating(pool));
    executor_shutdown(pool);
    admit(EXECUTOR_REFUSED);
    ck_assert(!executor_await_termination(pool, MILLISECOND));
    ck_assert(executor_is_shutdown(pool) && executor_is_terminating(pool));
    dying->outcome = EXECUTOR_FATAL;
    finish(dying);
    finish(queued);
    ck_assert(executor_await_termination(pool, FOREVER));
    ck_assert(executor_is_terminated(pool) && !executor_is_terminating(pool));
    ck_assert(seen.exits == 2 && seen.terminated == 1);
    ck_assert(!executor_prestart_core_thread(pool));
}
END_TEST

START_TEST(shutdown_now_interrupts_workers_being_born) {
    for (int i = 0; i < 200; i++) {
        new_pool(sizes(1, 1, 1));
        struct job *born = held_job(), *queued = quick_job();
        executor_execute(pool, &born->task);
        executor_execute(pool, &queued->task);
        executor_shutdown_now(pool);
        ck_assert_int_eq(queued->releases[EXECUTOR_RETURNED], 1);
        ck_assert(executor_await_termination(pool, PATIENCE));
        ck_assert(born->interrupted && queued->runs == 0);
        end_pool();
    }
}
END_TEST

START_TEST(a_paused_pool_keeps_its_queue_through_shutdown) {
    for (int resume = 0; resume < 2; resume++) {
        new_pool(sizes(1, 1, 1));
        struct job *running = admit(EXECUTOR_BY_CORE_WORKER), *queued = quick_job();
        executor_execute(pool, &queued->task);
        executor_pause(pool);
        executor_shutdown(pool);
        finish(running);
        AWAIT(seen.exits == 1);
        ck_assert(stats().state == EXECUTOR_SHUTDOWN && stats().queue_size == 1);
        (resume ? executor_resume : executor_drain_queue)(pool);
        ck_assert(executor_await_termination(pool, PATIENCE));
        ck_assert_int_eq(queued->releases[resume ? EXECUTOR_COMPLETED : EXECUTOR_RETURNED], 1);
        end_pool();
    }
}
END_TEST

static void call_back_into_pool(void *context) {
    ((struct hook_counts *)context)->terminated += stats().state == EXECUTOR_TIDYING;
    executor_shutdown_now(pool);
    executor_set_core_size(pool, 1);
}

START_TEST(terminated_runs_once_and_may_call_the_pool) {
    struct executor_settings settings = sizes(2, 2, 0);
    struct executor_hooks own = {.context = &seen, .terminated = call_back_into_pool};
    executor_new(&settings, &own, &pool);
    executor_prestart_all_core_threads(pool);
    executor_shutdown(pool);
    ck_assert(executor_await_termination(pool, PATIENCE));
    executor_shutdown(pool);
    ck_assert(seen.terminated == 1 && stats().state == EXECUTOR_TERMINATED);
}
END_TEST

Suite *test_suite(void) {
    return pool_suite("executor workers", (const TTest *[]){
                                              outcomes_decide_the_hooks_and_the_workers_fate,
                                              timeouts_that_coincide_stop_at_core_size,
                                              a_trickle_of_work_does_not_keep_spare_workers,
                                              the_last_worker_stays_for_the_queue,
                                              idle_workers_beyond_a_lowered_max_are_no_room,
                                              impossible_settings_change_nothing,
                                              setters_and_shutdown_interrupt_no_task,
                                              threads_get_a_name_a_stack_and_no_signals,
                                              the_interrupt_fd_lives_as_long_as_its_worker,
                                              a_failing_factory_loses_no_task,
                                              free_returns_what_nothing_would_run,
                                              shutdown_drains_the_queue_even_if_a_worker_dies,
                                              shutdown_now_interrupts_workers_being_born,
                                              a_paused_pool_keeps_its_queue_through_shutdown,
                                              terminated_runs_once_and_may_call_the_pool,
                                              NULL,
                                          });
}
