/* A job's processes end with it, however it ends. Scripts print the pids that must be gone. */
#include "tests/unit/runner/harness.h"

#include "daemon/base/clock.h"
#include "daemon/runner/descriptors.h"

#include <pthread.h>
#include <signal.h>
#include <sys/wait.h>
#include <unistd.h>

/* Starts a process in a session of its own, and goes on once that is so. */
#define ESCAPE "read -r pid < <(setsid sh -c 'echo $$; exec sleep 999'); echo $pid; "
/* No test may need the SIGKILL unless it says so. */
#define PATIENT "kill_grace: 1h,"

static pid_t printed_pid(void) {
    return strtol(buffer_text(&out), NULL, 10);
}

START_TEST(a_stop_reaches_every_descendant) {
    use_script(PATIENT, ESCAPE ESCAPE "kill -STOP $pid; sh -c 'echo $$ ready; exec sleep 999'; :");
    RUN(.stop_on = "ready");
    ASSERT_STATUS(RUN_STOPPED);
    ck_assert_int_eq(outcome.signal, SIGTERM);
    assert_pids_gone(3);
}

START_TEST(a_stopped_job_that_exits_0_has_not_succeeded) {
    use_script(PATIENT, "trap 'echo tidied; exit 0' TERM; echo ready; while :; do sleep .01; done");
    RUN(.stop_on = "ready");
    ASSERT_STATUS(RUN_STOPPED);
    ck_assert_str_eq(buffer_text(&out), "ready\ntidied\n");
}

START_TEST(sigkill_follows_the_grace) {
    use_script("kill_grace: 150ms,", "trap '' TERM; " ESCAPE "echo $$ ready; sleep 999");
    int64_t start = clock_monotonic();
    RUN(.stop_on = "ready");
    ck_assert_int_ge(clock_monotonic() - start, 150 * MILLISECOND);
    ASSERT_STATUS(RUN_STOPPED);
    ck_assert_int_eq(outcome.signal, SIGKILL);
    assert_pids_gone(2);
}

START_TEST(a_tree_that_keeps_forking_is_ended) {
    use_script("kill_grace: 0,", "trap '' TERM; hop() { sleep .002; hop & }; set -m; hop & hop &\n"
                                 "echo ready; sleep 999");
    RUN(.stop_on = "ready");
    ASSERT_STATUS(RUN_STOPPED);
    ck_assert_uint_eq(count_descendants(), 1);
}

START_TEST(a_job_unwanted_from_the_outset_never_starts) {
    use_script("", "echo ran");
    RUN(.stop_on = "");
    ASSERT_STATUS(RUN_STOPPED);
    ck_assert_uint_eq(count_descendants(), 0);
}

START_TEST(a_timeout_ends_even_a_flood) {
    use_tasks("t: {command: ['yes'], timeout: 20ms}, next: {command: [echo, next]}");
    RUN();
    ASSERT_FAILURE(RUN_TIMEOUT, "timed out after 20ms");
    RUN(.task = "next");
    ASSERT_OUTPUT("next\n");
}

START_TEST(a_job_cannot_shelter_by_stopping_its_runner) {
    use_script(PATIENT, "kill -STOP $PPID; echo $$ ready; exec sleep 999");
    RUN(.stop_on = "ready");
    ASSERT_STATUS(RUN_STOPPED);
    assert_pids_gone(1);
}

START_TEST(leftovers_end_with_the_job) {
    use_script(PATIENT, ESCAPE "sleep 999 & echo $!");
    RUN();
    ASSERT_STATUS(RUN_SUCCEEDED);
    assert_pids_gone(2);
}

START_TEST(a_dead_runners_tree_is_ended_and_no_other) {
    pid_t bystander = fork();
    if (bystander == 0)
        _exit(pause());
    struct runner_set *first = runners, *second = runner_set_new();
    use_tasks("t: {shell: \"" ESCAPE "echo $$; kill -KILL $PPID; sleep 999\"},"
              "runner: {shell: echo $PPID}");
    RUN(.task = "runner");
    runners = second;
    RUN(.task = "runner");
    AUTO_FREE char *second_runner = xstrdup(buffer_text(&out));

    runners = first;
    RUN();
    ASSERT_FAILURE(RUN_CRASH, "runner process was killed by SIGKILL");
    ck_assert_int_eq(outcome.signal, SIGKILL);
    assert_pids_gone(2);
    ck_assert_uint_eq(count_descendants(), 2);
    ck_assert_int_eq(waitpid(bystander, NULL, WNOHANG), 0);

    runners = second;
    RUN(.task = "runner");
    ASSERT_OUTPUT(second_runner);
    runner_set_free(first);
    kill(bystander, SIGKILL);
    waitpid(bystander, NULL, 0);
}

START_TEST(a_runner_that_died_idle_is_replaced) {
    use_script("", "echo $PPID");
    RUN();
    for (int i = 0; i < 10; i++) {
        pid_t runner = printed_pid();
        kill(runner, SIGKILL);
        if (i == 0)
            await_death(runner); /* the others may take the order with them */
        RUN();
        ASSERT_STATUS(RUN_SUCCEEDED);
        ck_assert(is_gone(runner));
    }
}

static bool never(void *context) {
    (void)context;
    return false;
}

/* Starts runners over and over. Returns NULL if each job ended as its task should. */
static void *work(void *task) {
    struct run_request request = {
        .task = task, .args = slice_of("{}"), .should_stop = never, .wake_fd = -1};
    enum run_status expected = request.task == config->tasks ? RUN_CRASH : RUN_SUCCEEDED;
    bool right = true;
    for (int round = 0; round < 10 && right; round++) {
        struct runner_set *own = runner_set_new();
        struct run_outcome result;
        runner_run(own, &request, &result);
        right = result.status == expected;
        run_outcome_clear(&result);
        runner_set_free(own);
    }
    return right ? NULL : task;
}

START_TEST(runners_die_and_start_side_by_side) {
    use_tasks("fatal: {shell: 'setsid sleep 999 & kill -KILL $PPID; wait'},"
              "harmless: {command: [sleep, '.003']}");
    pthread_t workers[4];
    for (size_t i = 0; i < ARRAY_SIZE(workers); i++)
        ck_assert_int_eq(pthread_create(&workers[i], NULL, work, &config->tasks[i % 2]), 0);
    for (size_t i = 0; i < ARRAY_SIZE(workers); i++) {
        void *wronged;
        pthread_join(workers[i], &wronged);
        ck_assert_ptr_null(wronged);
    }
}

static void die_when_ready(void) {
    if (strstr(buffer_text(&out), "ready")) {
        write_file("pids", buffer_text(&out));
        raise(SIGKILL);
    }
}

START_TEST(start_up_waits_for_a_dead_daemons_jobs) {
    use_script(PATIENT, "trap '' TERM; " ESCAPE "echo $$ ready; sleep 999");
    runner_system_stop();
    AUTO_BUFFER struct buffer error = {0};
    pid_t daemon = fork();
    if (daemon == 0) {
        if (runner_system_start(scratch, &error))
            RUN(.on_output = die_when_ready);
        _exit(EXIT_FAILURE);
    }
    waitpid(daemon, NULL, 0);
    ck_assert(runner_system_start(scratch, &error));
    ck_assert(fd_read_file("pids", &out));
    assert_pids_gone(2);
    wait(NULL); /* its runner */
}

START_TEST(start_up_needs_the_state_folder) {
    runner_system_stop();
    AUTO_BUFFER struct buffer error = {0};
    ck_assert(!runner_system_start("/no/such/folder", &error));
    ASSERT_HAS(buffer_text(&error), "/no/such/folder/runners.lock");
}

Suite *test_suite(void) {
    Suite *suite = suite_create("runner: process trees");
    TCase *tests = add_case(suite, "trees");
    tcase_add_test(tests, a_stop_reaches_every_descendant);
    tcase_add_test(tests, a_stopped_job_that_exits_0_has_not_succeeded);
    tcase_add_test(tests, sigkill_follows_the_grace);
    tcase_add_test(tests, a_tree_that_keeps_forking_is_ended);
    tcase_add_test(tests, a_job_unwanted_from_the_outset_never_starts);
    tcase_add_test(tests, a_timeout_ends_even_a_flood);
    tcase_add_test(tests, a_job_cannot_shelter_by_stopping_its_runner);
    tcase_add_test(tests, leftovers_end_with_the_job);
    tcase_add_test(tests, a_dead_runners_tree_is_ended_and_no_other);
    tcase_add_test(tests, a_runner_that_died_idle_is_replaced);
    tcase_add_test(tests, runners_die_and_start_side_by_side);
    tcase_add_test(tests, start_up_waits_for_a_dead_daemons_jobs);
    tcase_add_test(tests, start_up_needs_the_state_folder);
    return suite;
}
