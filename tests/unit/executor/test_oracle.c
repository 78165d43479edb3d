/* Replays scenarios recorded from the JDK (tests/oracle). JOBPOOL_SCENARIOS names another file. */
#include "tests/unit/executor/fixture.h"

#include <jansson.h>
#include <stdio.h>
#include <string.h>

#define MOST_JOBS 64

/* Each job is executed from a thread of its own, where caller-runs may keep it. */
static struct caller {
    struct job *job;
    pthread_t thread;
    atomic_int admission; /* -1 until execute returns */
} callers[MOST_JOBS];
static int job_count;
static json_t *returned;

static int integer(const json_t *object, const char *key) {
    ck_assert_msg(json_is_integer(json_object_get(object, key)), "no number %s", key);
    return json_integer_value(json_object_get(object, key));
}

static bool has_text(const json_t *object, const char *key, const char *text) {
    return strcmp(json_string_value(json_object_get(object, key)), text) == 0;
}

static json_t *number_of(const struct executor_task *task) {
    int index = 0;
    while (&callers[index].job->task != task)
        index++;
    return json_integer(index + 1);
}

static json_t *snapshot(void) {
    json_t *running = json_array(), *queued = json_array();
    for (int i = 0; i < job_count; i++)
        if (callers[i].job->running)
            json_array_append_new(running, json_integer(i + 1));
    size_t count;
    AUTO_FREE struct executor_task **tasks = executor_get_queue(pool, &count);
    for (size_t i = 0; i < count; i++)
        json_array_append_new(queued, number_of(tasks[i]));
    struct executor_stats now = stats();
    const char *state = now.state == EXECUTOR_TERMINATED ? "terminated"
                        : now.state == EXECUTOR_RUNNING  ? "running"
                                                         : "shutdown";
    return json_pack("{ss so so si si si sI}", "state", state, "running", running, "queued", queued,
                     "pool_size", now.pool_size, "active_count", now.active_count,
                     "largest_pool_size", now.largest_pool_size, "completed_task_count",
                     (json_int_t)now.completed_task_count);
}

static void await_state(const json_t *expected, int seed, size_t step) {
    for (int64_t deadline = clock_monotonic() + PATIENCE;; usleep(20)) {
        json_auto_t *actual = snapshot();
        if (json_equal(actual, expected))
            return;
        if (clock_monotonic() > deadline)
            ck_abort_msg("seed %d, step %zu: the JDK has %s, we have %s", seed, step + 1,
                         json_dumps(expected, 0), json_dumps(actual, 0));
    }
}

static void note_return(struct job *job) {
    if (job->runs == 0 && returned)
        json_array_append_new(returned, number_of(&job->task));
}

static void *call_execute(void *argument) {
    struct caller *caller = argument;
    caller->admission = executor_execute(pool, &caller->job->task);
    return NULL;
}

static void execute(bool throws) {
    ck_assert_int_lt(job_count, MOST_JOBS);
    struct caller *caller = &callers[job_count++];
    caller->job = held_job();
    caller->job->on_release = note_return;
    caller->admission = -1;
    ck_assert_int_eq(pthread_create(&caller->thread, NULL, call_execute, caller), 0);
    AWAIT(caller->admission >= 0 ||
          (caller->job->running && strcmp(caller->job->thread, "caller") == 0));
    ck_assert_int_eq(caller->admission == EXECUTOR_REFUSED, throws);
}

static void take_step(const json_t *step) {
    if (has_text(step, "op", "execute")) {
        execute(json_is_true(json_object_get(step, "throws")));
    } else if (has_text(step, "op", "finish")) {
        finish(callers[integer(step, "job") - 1].job);
    } else if (has_text(step, "op", "remove")) {
        ck_assert(executor_remove(pool, &callers[integer(step, "job") - 1].job->task));
    } else if (has_text(step, "op", "set_core")) {
        ck_assert_int_eq(executor_set_core_size(pool, integer(step, "value")), 0);
    } else if (has_text(step, "op", "set_max")) {
        ck_assert_int_eq(executor_set_max_size(pool, integer(step, "value")), 0);
    } else if (has_text(step, "op", "shutdown")) {
        executor_shutdown(pool);
    } else {
        ck_assert(has_text(step, "op", "shutdown_now"));
        returned = json_array();
        executor_shutdown_now(pool);
        ck_assert(json_equal(returned, json_object_get(step, "returns")));
        json_decref(returned);
        returned = NULL;
    }
}

static void replay(const json_t *scenario) {
    static const char *const policies[] = {"abort", "caller_runs", "discard", "discard_oldest"};
    struct executor_settings settings =
        sizes(integer(scenario, "core_size"), integer(scenario, "max_size"),
              integer(scenario, "queue_capacity"));
    for (size_t i = 0; i < ARRAY_SIZE(policies); i++)
        if (has_text(scenario, "rejection", policies[i]))
            settings.policy = i;
    new_pool(settings);

    size_t index;
    json_t *step;
    json_array_foreach (json_object_get(scenario, "steps"), index, step) {
        take_step(step);
        await_state(json_object_get(step, "then"), integer(scenario, "seed"), index);
    }

    executor_shutdown_now(pool);
    for (; job_count > 0; job_count--) {
        struct caller *caller = &callers[job_count - 1];
        if (caller->job->running)
            finish(caller->job);
        pthread_join(caller->thread, NULL);
    }
    end_pool();
}

START_TEST(behaves_as_the_jdk) {
    const char *path = getenv("JOBPOOL_SCENARIOS");
    FILE *file = fopen(path ? path : "tests/oracle/scenarios.jsonl", "re");
    ck_assert_msg(file, "cannot open the scenarios");
    AUTO_FREE char *line = NULL;
    int count = 0;
    for (size_t size = 0; getline(&line, &size, file) > 0; count++) {
        json_auto_t *scenario = json_loads(line, 0, NULL);
        ck_assert_msg(scenario, "line %d is not JSON", count + 1);
        replay(scenario);
    }
    fclose(file);
    ck_assert_int_gt(count, 0);
    printf("%d scenarios match the JDK\n", count);
}
END_TEST

Suite *test_suite(void) {
    return pool_suite("executor oracle", (const TTest *[]){behaves_as_the_jdk, NULL});
}
