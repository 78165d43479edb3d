#include "tests/unit/runner/harness.h"

#include "proto/limits.h"

#include <signal.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

/* A resident in bash. `body` runs for each $job, and may `reply MEMBERS`. */
static void use_resident(const char *settings, const char *body) {
    AUTO_FREE char *script = xasprintf("reply() { echo \"{\\\"id\\\":$id,$1}\" >&4; }\n"
                                       "while read -r job <&3; do\n"
                                       "id=${job#*:}; id=${id%%%%,*}\n%s\ndone",
                                       body);
    write_file("resident.sh", script);
    use_tasks("t: {%s resident: [bash, %s/resident.sh]}", settings, scratch);
}

#define REPLY_PID "reply '\"result\":'$$"

static pid_t run_for_pid(void) {
    RUN();
    ASSERT_STATUS(RUN_SUCCEEDED);
    return strtol(outcome.result, NULL, 10);
}

START_TEST(the_example_works) {
    install("tests/plugins/resident.py", "resident.py");
    use_tasks("t: {resident: [python3, resident.py]}");
    RUN(.args = "{\"text\":\"a b c\"}");
    ASSERT_RESULT("{\"words\":3}");
    ASSERT_OUTPUT("counting for job 1\n");
    RUN();
    ASSERT_FAILURE(RUN_ERROR, "KeyError: 'text'");
    ASSERT_HAS(buffer_text(&err), "Traceback");
    AUTO_FREE char *large = xasprintf("{\"text\":\"%01000000d 1\"}", 0);
    RUN(.args = large);
    ASSERT_RESULT("{\"words\":2}");
    ASSERT_OUTPUT("counting for job 3\n");
    ck_assert_uint_eq(err.size, 0);
}

START_TEST(a_job_is_one_line_of_json) {
    use_resident("", "reply \"\\\"error\\\":null,\\\"result\\\":$job\"");
    RUN(.args = "{\"a\":1}");
    ASSERT_RESULT("{\"id\":1,\"attempt\":3,\"args\":{\"a\":1}}");
    RUN(.input = slice_of("\xff"));
    ASSERT_RESULT("{\"id\":2,\"attempt\":3,\"args\":{},\"stdin\":{\"base64\":\"/w==\"}}");
}

START_TEST(it_is_restarted_after_so_many_jobs) {
    use_resident("restart_after: 2,", REPLY_PID);
    pid_t first = run_for_pid();
    ck_assert_int_eq(run_for_pid(), first);
    ck_assert(is_gone(first));
    ck_assert_int_ne(run_for_pid(), first);
}

static const char *const bad_replies[][2] = {
    {"echo hello >&4", "): hello"},
    {"echo '[]' >&4", "must be a JSON object"},
    {"id=99 reply '\"result\":1'", "\"id\" must be the job's"},
    {"reply '\"error\":true'", "\"error\" must be a string"},
    {"reply '\"eror\":\"x\"'", "may hold only"},
    {"cat /dev/zero >&4", "limit of 16 MiB"},
};

START_TEST(a_bad_reply_fails_only_its_job) {
    AUTO_FREE char *body =
        xasprintf("if [ $id = 1 ]; then echo $$; %s; else " REPLY_PID "; fi", bad_replies[_i][0]);
    use_resident("", body);
    RUN();
    ASSERT_FAILURE(RUN_ERROR, bad_replies[_i][1]);
    assert_pids_gone(1);
    run_for_pid();
}

START_TEST(dying_in_a_job_is_a_crash_and_no_second_run) {
    use_resident("", "if [ $id = 2 ]; then sleep 999 & echo $!; exit 4; fi; " REPLY_PID);
    run_for_pid();
    RUN();
    ASSERT_FAILURE(RUN_CRASH, "resident program exited with status 4");
    ck_assert_ptr_eq(strchr(buffer_text(&out), '\n'), out.data + out.size - 1);
    assert_pids_gone(1);
    run_for_pid();
}

START_TEST(exiting_between_jobs_fails_none) {
    use_resident("", REPLY_PID "; exit");
    for (int i = 0; i < 10; i++)
        run_for_pid();
}

START_TEST(a_runner_that_died_idle_fails_none) {
    use_resident("", "reply '\"result\":'$PPID");
    pid_t runner = run_for_pid();
    kill(runner, SIGKILL);
    await_death(runner);
    ck_assert_int_ne(run_for_pid(), runner);
    ck_assert_uint_eq(count_descendants(), 2);
}

START_TEST(failing_to_start_is_a_spawn_failure) {
    use_tasks("t: {resident: [sh, -c, 'echo no module >&2; exit 1']},"
              "missing: {resident: [no-such-program]}");
    RUN();
    ASSERT_FAILURE(RUN_SPAWN, "exited with status 1 before it took its first job");
    ck_assert_str_eq(buffer_text(&err), "no module\n");
    RUN(.task = "missing");
    ASSERT_FAILURE(RUN_SPAWN, "no-such-program");
}

START_TEST(one_that_never_reads_times_out) {
    use_tasks("t: {resident: [sleep, '999'], timeout: 20ms}");
    AUTO_FREE char *input = memset(xmalloc(MIB), 'x', MIB);
    RUN(.input = {input, MIB});
    ASSERT_STATUS(RUN_TIMEOUT);
    ck_assert_uint_eq(count_descendants(), 1);
}

START_TEST(a_reply_after_a_stop_counts_for_nothing) {
    use_resident("",
                 "trap \"reply '\\\"result\\\":0'; exit\" TERM; "
                 "if [ $id = 1 ]; then echo ready; while :; do sleep .01; done; fi; " REPLY_PID);
    RUN(.stop_on = "ready");
    ASSERT_STATUS(RUN_STOPPED);
    ck_assert_int_gt(run_for_pid(), 0);
}

/* The resident acts between jobs when the test opens a FIFO, and closes it when it is done. */
START_TEST(what_it_writes_between_jobs_reaches_none) {
    AUTO_FREE char *body = xasprintf(
        "echo job $id; " REPLY_PID "; [ $id != 1 ] || { echo late >&%d; } 9>fifo", _i ? 4 : 1);
    use_resident("", body);
    ck_assert_int_eq(mkfifo("fifo", 0600), 0);
    run_for_pid();
    FILE *fifo = fopen("fifo", "r");
    ck_assert_int_eq(fgetc(fifo), EOF);
    fclose(fifo);
    RUN();
    ASSERT_OUTPUT("job 2\n");
}

START_TEST(one_that_outstays_its_jobs_is_ended) {
    use_resident("restart_after: 1,", REPLY_PID "; exec sleep 999");
    ck_assert(is_gone(run_for_pid()));
}

Suite *test_suite(void) {
    Suite *suite = suite_create("runner: residents");
    TCase *tests = add_case(suite, "residents");
    tcase_add_test(tests, the_example_works);
    tcase_add_test(tests, a_job_is_one_line_of_json);
    tcase_add_test(tests, it_is_restarted_after_so_many_jobs);
    tcase_add_loop_test(tests, a_bad_reply_fails_only_its_job, 0, ARRAY_SIZE(bad_replies));
    tcase_add_test(tests, dying_in_a_job_is_a_crash_and_no_second_run);
    tcase_add_test(tests, exiting_between_jobs_fails_none);
    tcase_add_test(tests, a_runner_that_died_idle_fails_none);
    tcase_add_test(tests, failing_to_start_is_a_spawn_failure);
    tcase_add_test(tests, one_that_never_reads_times_out);
    tcase_add_test(tests, a_reply_after_a_stop_counts_for_nothing);
    tcase_add_loop_test(tests, what_it_writes_between_jobs_reaches_none, 0, 2);
    tcase_add_test(tests, one_that_outstays_its_jobs_is_ended);
    return suite;
}
