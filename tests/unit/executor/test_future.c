#include "daemon/executor/future.h"
#include "tests/unit/executor/fixture.h"

#include <poll.h>

static atomic_int started, disposed, interrupted;
static atomic_bool may_return;
static char answer[] = "answer", error[] = "error";

static bool succeed(void *argument, void **result) {
    started++;
    *result = argument;
    return true;
}

static bool fail_with(void *argument, void **result) {
    return !succeed(argument, result);
}

static bool sleep_for_ever(void *argument, void **result) {
    executor_interrupt_fd();
    succeed(argument, result);
    interrupted += executor_sleep(FOREVER) == -EINTR;
    return true;
}

static bool linger(void *argument, void **result) {
    succeed(argument, result);
    AWAIT(may_return);
    interrupted += executor_interrupted();
    return true;
}

static bool nap(void *argument, void **result) {
    return executor_sleep(20 * MILLISECOND) == 0 && succeed(argument, result);
}

static bool is_undisturbed(void *argument, void **result) {
    (void)argument, (void)result;
    struct pollfd fd = {.fd = executor_interrupt_fd(), .events = POLLIN};
    return !executor_interrupted() && poll(&fd, 1, 0) == 0;
}

static bool get_other_future(void *argument, void **result) {
    started++;
    interrupted += executor_future_get(argument, FOREVER, result) == -EINTR;
    return true;
}

static void count_disposal(void *argument) {
    (void)argument;
    disposed++;
}

static struct executor_call call(bool (*function)(void *, void **), void *argument) {
    return (struct executor_call){function, argument, count_disposal};
}

static void expect_end(struct executor_future *future, enum executor_future_state state,
                       const char *expected) {
    void *result;
    ck_assert_int_eq(executor_future_get(future, PATIENCE, &result), state);
    ck_assert_int_eq(executor_future_state(future), state);
    ck_assert_ptr_eq(result, expected);
    ck_assert(!executor_future_cancel(future, true));
    executor_future_free(future);
}

START_TEST(a_future_keeps_its_failure_from_the_hooks) {
    new_pool(sizes(1, 1, 5));
    expect_end(executor_submit(pool, call(succeed, answer)), EXECUTOR_FUTURE_SUCCEEDED, answer);
    expect_end(executor_submit(pool, call(fail_with, error)), EXECUTOR_FUTURE_FAILED, error);
    AWAIT(disposed == 2);
    ck_assert(seen.after == 2 && seen.failures == 0 && seen.uncaught == 0);
}
END_TEST

START_TEST(a_cancels_interrupt_ends_with_its_call) {
    new_pool(sizes(1, 1, 5));
    struct executor_future *sleeper = executor_submit(pool, call(sleep_for_ever, answer));
    struct executor_future *next = executor_submit(pool, call(is_undisturbed, NULL));
    AWAIT(started == 1);
    ck_assert_int_eq(executor_future_get(sleeper, MILLISECOND, NULL), -ETIMEDOUT);
    ck_assert(executor_future_cancel(sleeper, true));
    expect_end(sleeper, EXECUTOR_FUTURE_CANCELLED, NULL);
    expect_end(next, EXECUTOR_FUTURE_SUCCEEDED, NULL);
    ck_assert_int_eq(interrupted, 1);
}
END_TEST

START_TEST(a_cancel_that_races_the_end_reaches_no_other_task) {
    new_pool(sizes(1, 1, 5));
    for (int i = 0; i < 2000; i++) {
        struct executor_future *victim = executor_submit(pool, call(is_undisturbed, NULL));
        struct executor_future *next = executor_submit(pool, call(is_undisturbed, NULL));
        for (int64_t until = clock_monotonic() + i % 50; clock_monotonic() < until;)
            continue;
        executor_future_cancel(victim, true);
        executor_future_free(victim);
        expect_end(next, EXECUTOR_FUTURE_SUCCEEDED, NULL);
    }
}
END_TEST

START_TEST(a_quiet_cancel_lets_the_call_and_its_argument_live_on) {
    new_pool(sizes(1, 1, 5));
    struct executor_future *future = executor_submit(pool, call(linger, answer));
    AWAIT(started == 1);
    ck_assert(executor_future_cancel(future, false));
    expect_end(future, EXECUTOR_FUTURE_CANCELLED, NULL);
    ck_assert_int_eq(disposed, 0);
    may_return = true;
    AWAIT(disposed == 1);
    ck_assert_int_eq(interrupted, 0);
}
END_TEST

START_TEST(purge_frees_the_places_of_cancelled_futures) {
    new_pool(sizes(1, 1, 3));
    struct job *blocker = admit(EXECUTOR_BY_CORE_WORKER);
    struct executor_future *cancelled = executor_submit(pool, call(succeed, error));
    struct executor_future *kept = executor_submit(pool, call(succeed, answer));
    executor_execute(pool, &quick_job()->task);
    executor_future_cancel(cancelled, true);
    expect_end(executor_submit(pool, call(succeed, error)), EXECUTOR_FUTURE_REJECTED, NULL);
    executor_purge(pool);
    ck_assert_int_eq(stats().queue_size, 2);
    expect_end(cancelled, EXECUTOR_FUTURE_CANCELLED, NULL);
    finish(blocker);
    expect_end(kept, EXECUTOR_FUTURE_SUCCEEDED, answer);
    ck_assert(started == 1 && !blocker->interrupted);
}
END_TEST

START_TEST(no_future_waits_for_a_task_the_pool_let_go) {
    struct executor_settings settings = sizes(1, 1, 1);
    settings.policy = EXECUTOR_DISCARD_OLDEST;
    new_pool(settings);
    admit(EXECUTOR_BY_CORE_WORKER);
    struct executor_future *oldest = executor_submit(pool, call(succeed, answer));
    struct executor_future *returned = executor_submit(pool, call(succeed, answer));
    expect_end(oldest, EXECUTOR_FUTURE_CANCELLED, NULL);
    executor_set_policy(pool, EXECUTOR_DISCARD);
    expect_end(executor_submit(pool, call(succeed, answer)), EXECUTOR_FUTURE_CANCELLED, NULL);
    executor_shutdown_now(pool);
    expect_end(returned, EXECUTOR_FUTURE_CANCELLED, NULL);
    ck_assert(started == 0 && disposed == 3);
}
END_TEST

START_TEST(an_interrupt_reaches_a_wait_for_a_future) {
    new_pool(sizes(2, 2, 0));
    struct executor_future *slow = executor_submit(pool, call(linger, answer));
    struct executor_future *waiting = executor_submit(pool, call(get_other_future, slow));
    AWAIT(started == 2);
    executor_shutdown_now(pool);
    expect_end(waiting, EXECUTOR_FUTURE_SUCCEEDED, NULL);
    ck_assert_int_eq(interrupted, 1);
    may_return = true;
    expect_end(slow, EXECUTOR_FUTURE_SUCCEEDED, answer);
}
END_TEST

START_TEST(invoke_all_waits_for_all_or_cancels_the_rest) {
    new_pool(sizes(1, 1, 2));
    struct executor_future *futures[5];
    struct executor_call calls[] = {call(fail_with, error), call(nap, answer),
                                    call(sleep_for_ever, NULL)};
    ck_assert_int_eq(executor_invoke_all(pool, calls, 0, FOREVER, futures), 0);
    ck_assert_int_eq(executor_invoke_all(pool, calls, 2, FOREVER, futures), 0);
    ck_assert_int_eq(started, 2);
    expect_end(futures[0], EXECUTOR_FUTURE_FAILED, error);
    expect_end(futures[1], EXECUTOR_FUTURE_SUCCEEDED, answer);

    ck_assert_int_eq(executor_invoke_all(pool, &calls[2], 1, MILLISECOND, futures), -ETIMEDOUT);
    expect_end(futures[0], EXECUTOR_FUTURE_CANCELLED, NULL);
    AWAIT(disposed == 3);

    struct executor_call too_many[] = {calls[2], calls[2], calls[2], calls[2], calls[2]};
    ck_assert_int_eq(executor_invoke_all(pool, too_many, 5, FOREVER, futures), -EBUSY);
    for (int i = 0; i < 5; i++)
        expect_end(futures[i], i == 3 ? EXECUTOR_FUTURE_REJECTED : EXECUTOR_FUTURE_CANCELLED, NULL);
    AWAIT(disposed == 8);
}
END_TEST

START_TEST(invoke_any_gives_the_first_success) {
    new_pool(sizes(3, 3, 10));
    struct executor_future *winner = NULL;
    struct executor_call calls[] = {call(fail_with, error), call(sleep_for_ever, error),
                                    call(succeed, answer)};
    ck_assert_int_eq(executor_invoke_any(pool, calls, 1, FOREVER, &winner), -ENOENT);
    ck_assert_int_eq(executor_invoke_any(pool, calls, 2, MILLISECOND, &winner), -ETIMEDOUT);
    ck_assert_ptr_null(winner);
    ck_assert_int_eq(executor_invoke_any(pool, calls, 3, FOREVER, &winner), 0);
    expect_end(winner, EXECUTOR_FUTURE_SUCCEEDED, answer);
    AWAIT(disposed == 6);
}
END_TEST

Suite *test_suite(void) {
    return pool_suite("executor futures", (const TTest *[]){
                                              a_future_keeps_its_failure_from_the_hooks,
                                              a_cancels_interrupt_ends_with_its_call,
                                              a_cancel_that_races_the_end_reaches_no_other_task,
                                              a_quiet_cancel_lets_the_call_and_its_argument_live_on,
                                              purge_frees_the_places_of_cancelled_futures,
                                              no_future_waits_for_a_task_the_pool_let_go,
                                              an_interrupt_reaches_a_wait_for_a_future,
                                              invoke_all_waits_for_all_or_cancels_the_rest,
                                              invoke_any_gives_the_first_success,
                                              NULL,
                                          });
}
