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

Suite *test_suite(void) {
    return pool_suite("executor borrowing",
                      (const TTest *[]){tasks_given_back_keep_their_places_and_tickets,
                                        borrowed_tasks_take_up_room_and_outlast_their_worker,
                                        NULL});
}
