#include "tests/unit/executor/fixture.h"

enum {
    QUEUED = 10
};

static struct job *queued[QUEUED];
static executor_ticket tickets[QUEUED];
static atomic_size_t borrowed, kept;

static bool any_task(struct executor_task *task, void *context) {
    (void)task, (void)context;
    return true;
}

static void borrow(struct job *job) {
    (void)job;
    size_t count = executor_borrow(any_task, NULL);
    executor_give_back(kept);
    borrowed = count;
}

/* Returns the borrower, which is held. It has taken the whole queue, and kept `keep`. */
static struct job *start_borrower(size_t keep) {
    new_pool(sizes(1, 1, QUEUED + 1));
    executor_pause(pool);
    struct job *borrower = held_job();
    borrower->action = borrow;
    kept = keep;
    executor_execute(pool, &borrower->task);
    for (int i = 0; i < QUEUED; i++)
        executor_execute_at(pool, &(queued[i] = quick_job())->task, 0, &tickets[i]);
    executor_resume(pool);
    AWAIT(borrowed);
    ck_assert_uint_eq(borrowed, QUEUED);
    ck_assert_int_eq(stats().queue_size, QUEUED);
    return borrower;
}

static void assert_run_in_order_without(int missing) {
    for (int i = 0, last = 0; i < QUEUED; i++) {
        if (i == missing)
            continue;
        await_completion(queued[i]);
        ck_assert_int_eq(queued[i]->runs, 1);
        ck_assert_int_gt(queued[i]->start_order, last);
        last = queued[i]->start_order;
    }
}

START_TEST(tasks_given_back_keep_their_places_and_tickets) {
    struct job *borrower = start_borrower(2);
    ck_assert(!executor_remove_ticket(pool, &queued[1]->task, 0, tickets[1]));
    ck_assert(executor_remove_ticket(pool, &queued[3]->task, 0, tickets[3]));
    finish(borrower);
    assert_run_in_order_without(3);
    ck_assert_int_eq(stats().completed_task_count, QUEUED);
}
END_TEST

START_TEST(borrowed_tasks_take_up_room_and_outlast_their_worker) {
    struct job *borrower = start_borrower(QUEUED / 2);
    ck_assert_int_eq(executor_execute(pool, &quick_job()->task), EXECUTOR_BY_QUEUE);
    ck_assert_int_eq(executor_execute(pool, &quick_job()->task), EXECUTOR_REFUSED);
    borrower->outcome = EXECUTOR_FATAL;
    finish(borrower);
    assert_run_in_order_without(-1);
}
END_TEST

static atomic_bool may_give_back;

static void borrow_for_a_while(struct job *job) {
    (void)job;
    borrowed = executor_borrow(any_task, NULL);
    AWAIT(may_give_back);
    executor_give_back(0);
}

/* Returns the borrower, which is held, once it has taken `follower` off the queue. */
static struct job *lend(struct job *follower) {
    new_pool(sizes(1, 1, 2));
    executor_pause(pool);
    struct job *borrower = held_job();
    borrower->action = borrow_for_a_while;
    executor_execute(pool, &borrower->task);
    executor_execute(pool, &follower->task);
    executor_resume(pool);
    AWAIT(borrowed);
    return borrower;
}

START_TEST(tasks_given_back_get_the_workers_they_are_owed) {
    struct job *follower = quick_job(), *borrower = lend(follower);
    executor_set_sizes(pool, 2, 2);
    ck_assert_int_eq(stats().pool_size, 1);
    may_give_back = true;
    await_completion(follower);
    finish(borrower);
}
END_TEST

START_TEST(a_task_given_back_after_shutdown_now_is_interrupted_on_a_new_worker_too) {
    struct job *follower = held_job(), *borrower = lend(follower);
    borrower->outcome = EXECUTOR_FATAL;
    executor_shutdown_now(pool);
    may_give_back = true;
    await_completion(follower);
    ck_assert(follower->interrupted);
}
END_TEST

Suite *test_suite(void) {
    return pool_suite(
        "executor borrowing",
        (const TTest *[]){tasks_given_back_keep_their_places_and_tickets,
                          borrowed_tasks_take_up_room_and_outlast_their_worker,
                          tasks_given_back_get_the_workers_they_are_owed,
                          a_task_given_back_after_shutdown_now_is_interrupted_on_a_new_worker_too,
                          NULL});
}
