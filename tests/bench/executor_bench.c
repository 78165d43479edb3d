/* executor_bench PRODUCERS WORKERS TASKS: empty tasks per second through a fixed pool with an
 * unbounded queue, from the first execute until termination. ExecutorBench.java does the same. */
#include "daemon/base/alloc.h"
#include "daemon/base/clock.h"
#include "daemon/executor/executor.h"

#include <stdio.h>

#define WARM_UP_ROUNDS 5
#define WARM_UP_TASKS 500000

struct round {
    struct executor *pool;
    long tasks_each;
};

static enum executor_outcome do_nothing(struct executor_task *task) {
    (void)task;
    return EXECUTOR_OK;
}

static void *produce(void *argument) {
    static const struct executor_task_ops ops = {.run = do_nothing};
    static struct executor_task task = {&ops};
    const struct round *round = argument;
    for (long i = 0; i < round->tasks_each; i++)
        executor_execute(round->pool, &task);
    return NULL;
}

static void require(bool condition, const char *complaint) {
    if (!condition) {
        fprintf(stderr, "%s\n", complaint);
        exit(EXIT_FAILURE);
    }
}

static double measure(int producers, int workers, long tasks) {
    struct executor_settings settings = {
        .core_size = workers, .max_size = workers, .queue_capacity = EXECUTOR_UNBOUNDED};
    struct round round = {.tasks_each = tasks / producers};
    require(executor_new(&settings, NULL, &round.pool) == 0, "cannot make the pool");
    executor_prestart_all_core_threads(round.pool);
    pthread_t *threads = xcalloc(producers, sizeof *threads);

    int64_t start = clock_monotonic();
    for (int i = 0; i < producers; i++)
        require(pthread_create(&threads[i], NULL, produce, &round) == 0, "cannot start a producer");
    for (int i = 0; i < producers; i++)
        pthread_join(threads[i], NULL);
    executor_shutdown(round.pool);
    executor_await_termination(round.pool, FOREVER);
    int64_t elapsed = clock_monotonic() - start;

    struct executor_stats stats;
    executor_get_stats(round.pool, &stats);
    require(stats.completed_task_count == round.tasks_each * producers, "tasks went missing");
    executor_free(round.pool);
    free(threads);
    return (double)stats.completed_task_count * SECOND / (double)elapsed;
}

int main(int argc, char **argv) {
    const char *usage = "usage: executor_bench PRODUCERS WORKERS TASKS";
    require(argc == 4, usage);
    int producers = atoi(argv[1]), workers = atoi(argv[2]);
    long tasks = atol(argv[3]);
    require(producers > 0 && workers > 0 && tasks >= producers, usage);
    for (int i = 0; i < WARM_UP_ROUNDS; i++)
        measure(producers, workers, WARM_UP_TASKS);
    printf("{\"rate\": %.0f}\n", measure(producers, workers, tasks));
    return EXIT_SUCCESS;
}
