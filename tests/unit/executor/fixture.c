#include "tests/unit/executor/fixture.h"

#include <poll.h>
#include <stdio.h>
#include <sys/eventfd.h>

struct executor *pool;
struct hook_counts seen;
atomic_bool threads_fail;

static struct job **jobs;
static size_t job_count;
static atomic_int starts;

void keep_waiting(int64_t since, const char *condition, const char *file, int line) {
    if (clock_monotonic() - since > PATIENCE)
        ck_abort_msg("%s:%d: never true: %s", file, line, condition);
    usleep(20);
}

static struct job *job_of(struct executor_task *task) {
    return CONTAINER_OF(task, struct job, task);
}

static enum executor_outcome run_job(struct executor_task *task) {
    struct job *job = job_of(task);
    snprintf(job->thread, sizeof job->thread, "%s", executor_thread_name());
    job->start_order = ++starts;
    job->runs++;
    if (job->action)
        job->action(job);
    job->running = true;
    if (job->gate >= 0)
        poll((struct pollfd[]){{job->gate, POLLIN, 0}, {executor_interrupt_fd(), POLLIN, 0}}, 2,
             -1);
    job->interrupted = executor_interrupted();
    job->running = false;
    return job->outcome;
}

static void release_job(struct executor_task *task, enum executor_release why) {
    struct job *job = job_of(task);
    if (job->on_release)
        job->on_release(job);
    job->releases[why]++;
}

static const struct executor_task_ops job_ops = {run_job, release_job};

struct job *quick_job(void) {
    struct job *job = xmalloc(sizeof *job);
    *job = (struct job){.task = {&job_ops}, .gate = -1};
    jobs = xrealloc(jobs, (job_count + 1) * sizeof(struct job *));
    return jobs[job_count++] = job;
}

struct job *held_job(void) {
    struct job *job = quick_job();
    job->gate = eventfd(0, EFD_CLOEXEC);
    ck_assert_int_ge(job->gate, 0);
    return job;
}

void await_completion(struct job *job) {
    AWAIT(job->releases[EXECUTOR_COMPLETED] > 0);
}

void finish(struct job *job) {
    eventfd_write(job->gate, 1);
    await_completion(job);
}

struct job *admit(enum executor_admission expected) {
    struct job *job = held_job();
    ck_assert_int_eq(executor_execute(pool, &job->task), expected);
    if (expected == EXECUTOR_BY_CORE_WORKER || expected == EXECUTOR_BY_EXTRA_WORKER)
        AWAIT(job->running);
    return job;
}

static enum executor_outcome before_execute(void *context, struct executor_task *task) {
    ((struct hook_counts *)context)->before++;
    return task->ops == &job_ops ? job_of(task)->before_outcome : EXECUTOR_OK;
}

static enum executor_outcome after_execute(void *context, struct executor_task *task,
                                           enum executor_outcome outcome) {
    struct hook_counts *counts = context;
    counts->after++;
    counts->failures += outcome != EXECUTOR_OK;
    return task->ops == &job_ops ? job_of(task)->after_outcome : EXECUTOR_OK;
}

static void uncaught(void *context, struct executor_task *task) {
    (void)task;
    ((struct hook_counts *)context)->uncaught++;
}

static void thread_failed(void *context, int error) {
    ((struct hook_counts *)context)->thread_failed += error == -EAGAIN;
}

#define COUNTING_HOOK(field)                                                                       \
    static void count_##field(void *context) {                                                     \
        ((struct hook_counts *)context)->field++;                                                  \
    }
COUNTING_HOOK(idle)
COUNTING_HOOK(exits)
COUNTING_HOOK(room)
COUNTING_HOOK(terminated)

static int new_thread(void *context, const pthread_attr_t *attributes, void *(*body)(void *),
                      void *argument) {
    (void)context;
    pthread_t id;
    return threads_fail ? -EAGAIN : -pthread_create(&id, attributes, body, argument);
}

struct executor_hooks hooks = {
    .context = &seen,
    .before_execute = before_execute,
    .after_execute = after_execute,
    .uncaught = uncaught,
    .worker_idle = count_idle,
    .worker_exit = count_exits,
    .room = count_room,
    .thread_failed = thread_failed,
    .terminated = count_terminated,
    .new_thread = new_thread,
};

struct executor_settings sizes(int core_size, int max_size, int64_t queue_capacity) {
    return (struct executor_settings){.core_size = core_size,
                                      .max_size = max_size,
                                      .queue_capacity = queue_capacity,
                                      .keep_alive = HOUR};
}

void new_pool(struct executor_settings settings) {
    ck_assert_int_eq(executor_new(&settings, &hooks, &pool), 0);
}

void end_pool(void) {
    if (pool)
        executor_shutdown_now(pool);
    executor_free(pool);
    pool = NULL;
    while (job_count > 0) {
        struct job *job = jobs[--job_count];
        if (job->gate >= 0)
            close(job->gate);
        free(job);
    }
    seen = (struct hook_counts){0};
    starts = 0;
    threads_fail = false;
}

struct executor_stats stats(void) {
    struct executor_stats now;
    executor_get_stats(pool, &now);
    return now;
}

Suite *pool_suite(const char *name, const TTest *const *tests) {
    Suite *suite = suite_create(name);
    TCase *cases = tcase_create(name);
    tcase_add_checked_fixture(cases, NULL, end_pool);
    for (; *tests; tests++)
        tcase_add_test(cases, *tests);
    suite_add_tcase(suite, cases);
    return suite;
}
