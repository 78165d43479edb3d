/* Tests that loop over _i run the plugin in its own process (0) and in_process (1). */
#include "tests/unit/runner/harness.h"

#include "proto/limits.h"

#include <signal.h>
#include <unistd.h>

static void install_plugins(void) {
    install("plugins/demo.so", "demo.so");
    install("tests/plugins/unruly.so", "unruly.so");
}

static void use_plugin(const char *name, const char *function, bool in_process) {
    use_tasks("t: {plugin: %s.so, function: %s, in_process: %s}", name, function,
              in_process ? "true" : "false");
}

static pid_t result_pid(void) {
    ASSERT_STATUS(RUN_SUCCEEDED);
    return strtol(outcome.result, NULL, 10);
}

START_TEST(the_demo_works) {
    use_plugin("demo", "noop", _i);
    RUN();
    ASSERT_RESULT(NULL);
    ck_assert_int_eq(outcome.exit_code, -1);
    use_plugin("demo", "echo", _i);
    RUN(.args = "{\"a\":[0.1,\"é\"]}");
    ASSERT_RESULT("{\"a\":[0.1,\"é\"]}");
    use_plugin("demo", "fail", _i);
    RUN();
    ASSERT_FAILURE(RUN_ERROR, "as asked");
    use_plugin("demo", "checksum", _i);
    RUN(.input = slice_of("123456789"));
    ASSERT_RESULT("{\"crc32\":\"cbf43926\",\"bytes\":9}");
    RUN();
    ASSERT_FAILURE(RUN_ERROR, "needs stdin");
    use_plugin("demo", "sleep", _i);
    RUN(.args = "{\"ms\":2}");
    ASSERT_RESULT(NULL);
    RUN(.args = "{\"ms\":\"long\"}");
    ASSERT_FAILURE(RUN_ERROR, "needs `ms`");
}

START_TEST(any_bytes_make_a_json_result) {
    use_plugin("unruly", "reflect", _i);
    const char *const cases[][2] = {{" {\"a\": 1}\n", "{\"a\":1}"},
                                    {"{oops\n", "\"{oops\\n\""},
                                    {"", "\"\""},
                                    {"\xff", "{\"base64\":\"/w==\"}"}};
    for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
        RUN(.input = slice_of(cases[i][0]));
        ASSERT_RESULT(cases[i][1]);
    }
}

START_TEST(results_have_limits) {
    use_plugin("unruly", "reflect", _i);
    size_t size = LIMIT_RESULT_BYTES + 9;
    AUTO_FREE char *bytes = memset(xmalloc(size), 'x', size);
    RUN(.input = {bytes, size});
    ASSERT_FAILURE(RUN_ERROR, "limit of 16 MiB");
    RUN(.input = {bytes, 200000});
    ck_assert_uint_eq(strlen(outcome.result), 200002);
    RUN(.input = {memset(bytes, '[', 200), 200});
    ASSERT_FAILURE(RUN_ERROR, "limit of 64 levels");
}

START_TEST(a_status_other_than_0_fails_the_job) {
    use_plugin("unruly", "return_seven", _i);
    RUN();
    ASSERT_FAILURE(RUN_ERROR, "return_seven returned 7");
}

START_TEST(output_reaches_the_job) {
    use_plugin("unruly", "speak", _i);
    RUN();
    ASSERT_OUTPUT("out");
    ck_assert_str_eq(buffer_text(&err), "err");
}

START_TEST(buffered_output_stays_with_its_job) {
    use_plugin("unruly", "print", false);
    for (int id = 1; id < 300; id++) {
        AUTO_FREE char *expected = xasprintf("job %d attempt 3", id);
        RUN();
        ASSERT_OUTPUT(expected);
    }
}

START_TEST(a_plugin_sees_its_cancellation) {
    use_plugin("unruly", "await_cancel", _i);
    for (int round = 0; round < 2; round++) {
        RUN(.stop_on = "ready");
        ASSERT_STATUS(RUN_STOPPED);
        ck_assert_str_eq(buffer_text(&out), "ready tidied");
    }
}

START_TEST(a_hung_plugin_is_killed) {
    use_tasks("t: {plugin: demo.so, function: hang, timeout: 50ms, kill_grace: 10ms}");
    RUN();
    ASSERT_STATUS(RUN_TIMEOUT);
    ck_assert_uint_eq(count_descendants(), 1);
}

START_TEST(state_lasts_until_teardown) {
    use_tasks("marked: {plugin: unruly.so, function: count, in_process: %s}",
              _i ? "true" : "false");
    RUN(.task = "marked");
    RUN(.task = "marked");
    ASSERT_RESULT("2");
    ck_assert_int_ne(unlink("torn-down"), 0);
    runner_set_free(runners);
    runners = NULL;
    ck_assert_int_eq(unlink("torn-down"), 0);
}

START_TEST(a_failed_setup_is_a_spawn_failure) {
    use_tasks("setup_fails: {plugin: unruly.so, function: count, in_process: %s}",
              _i ? "true" : "false");
    for (int round = 0; round < 2; round++) {
        RUN(.task = "setup_fails");
        ASSERT_FAILURE(RUN_SPAWN, "no licence for setup_fails");
    }
}

static const struct {
    const char *task, *plugin, *function;
    enum run_status status;
    int signal;
    const char *frame;
} crashes[] = {
    {"t", "demo", "crash", RUN_CRASH, SIGSEGV, " demo_crash (demo.so+0x"},
    {"t", "unruly", "overflow", RUN_CRASH, SIGSEGV, " overflow (unruly.so+0x"},
    {"t", "unruly", "call_abort", RUN_CRASH, SIGABRT, " call_abort"},
#ifdef __x86_64__
    {"t", "unruly", "call_null", RUN_CRASH, SIGSEGV, " call_null"},
#endif
    {"setup_crashes", "unruly", "count", RUN_SPAWN, SIGABRT, " setup"},
};

START_TEST(a_crash_names_its_signal_and_function) {
    use_tasks("%s: {plugin: %s.so, function: %s}", crashes[_i].task, crashes[_i].plugin,
              crashes[_i].function);
    for (int round = 0; round < 2; round++) {
        RUN(.task = crashes[_i].task);
        ASSERT_FAILURE(crashes[_i].status, sigabbrev_np(crashes[_i].signal));
        ck_assert_int_eq(outcome.signal, crashes[_i].signal);
        ASSERT_HAS(outcome.backtrace, crashes[_i].frame);
    }
}

START_TEST(exiting_in_a_job_is_a_crash) {
    use_plugin("unruly", "call_exit", false);
    RUN();
    ASSERT_FAILURE(RUN_CRASH, "exited with status 0 without finishing the job");
}

static void await_host(void) {
    await_death(strtol(buffer_text(&out), NULL, 10));
}

/* The runner finds the exit and the order to stop together, and sees to the exit first. */
START_TEST(a_host_that_exits_as_it_is_stopped_has_not_crashed) {
    use_plugin("unruly", "exit_unseen", false);
    RUN(.stop_on = "leaves", .on_output = await_host);
    ASSERT_STATUS(RUN_STOPPED);
}

START_TEST(stray_bytes_are_no_reply) {
    use_plugin("unruly", "scribble", false);
    RUN(.input = {"\0\0\0\0\0\0\0\0", 8});
    ASSERT_FAILURE(RUN_ERROR, "descriptor 4");
    RUN();
    ASSERT_RESULT(NULL);
}

START_TEST(a_host_that_died_idle_is_replaced) {
    use_plugin("unruly", "pid", false);
    RUN();
    const int signals[] = {SIGKILL, SIGSEGV, SIGTERM};
    for (size_t i = 0; i < ARRAY_SIZE(signals); i++) {
        pid_t host = result_pid();
        kill(host, signals[i]);
        await_death(host);
        RUN();
        ck_assert_int_ne(result_pid(), host);
        ck_assert_ptr_null(outcome.backtrace);
    }
}

START_TEST(reload_picks_up_new_code) {
    use_plugin("unruly", "version", _i);
    struct config *old = config_ref(config);
    install("tests/plugins/unruly-2.so", "unruly.so");
    RUN();
    ASSERT_RESULT("1");
    use_plugin("unruly", "version", _i);
    RUN();
    ASSERT_RESULT("2");

    struct config *current = config;
    config = old;
    RUN();
    ASSERT_RESULT("1");
    config = current;
    config_unref(old);
}

START_TEST(reloads_pile_nothing_up) {
    size_t descriptors = 0;
    for (int round = 0; round < 8; round++) {
        /* In the daemon, a version that was loaded stays, so there they only alternate. */
        install(round % 2 ? "tests/plugins/unruly-2.so" : "tests/plugins/unruly.so", "unruly.so");
        if (!_i)
            ck_assert_int_eq(truncate("unruly.so", MIB + round), 0);
        use_plugin("unruly", "version", _i);
        RUN();
        ASSERT_RESULT(round % 2 ? "2" : "1");
        if (round == 3)
            descriptors = count_descriptors();
    }
    ck_assert_uint_eq(count_descriptors(), descriptors);
    ck_assert_uint_eq(count_descendants(), _i ? 0 : 2);
}

START_TEST(a_bad_plugin_is_refused_and_the_old_config_serves) {
    use_plugin("unruly", "version", false);
    const char *error = try_tasks("a: {plugin: demo.so, function: noop},"
                                  "b: {plugin: demo.so, function: system}");
    ASSERT_HAS(error, "demo.so: it has no function system; it has noop, echo");
    ASSERT_HAS(error, "(task b)");

    const char *tasks = "t: {plugin: unruly.so, function: version, in_process: true}";
    install("tests/plugins/unruly-future.so", "unruly.so");
    error = try_tasks(tasks);
    ASSERT_HAS(error, "built for plugin ABI 99");
    ck_assert_int_eq(truncate("unruly.so", 2000), 0);
    error = try_tasks(tasks);
    ASSERT_HAS(error, "cannot use the plugin");
    write_file("unruly.so", "text");
    error = try_tasks(tasks);
    ASSERT_HAS(error, "unruly.so: file too short");
    RUN();
    ASSERT_RESULT("1");
}

START_TEST(hosts_are_bounded) {
    AUTO_BUFFER struct buffer tasks = {0};
    for (int i = 0; i < 17; i++)
        buffer_printf(&tasks, "t%d: {plugin: unruly.so, function: pid},", i);
    use_tasks("%s", buffer_text(&tasks));
    pid_t hosts[17];
    for (int i = 0; i < 17; i++) {
        RUN(.task = "t0");
        AUTO_FREE char *name = xasprintf("t%d", i);
        RUN(.task = name);
        hosts[i] = result_pid();
    }
    for (int i = 0; i < 17; i++)
        ck_assert_int_eq(is_gone(hosts[i]), i == 1);
}

START_TEST(another_user_loads_a_file_only_the_daemon_can_read) {
    use_tasks("t: {plugin: unruly.so, function: uid, user: nobody}");
    RUN();
    ASSERT_RESULT("65534");
}

Suite *test_suite(void) {
    Suite *suite = suite_create("runner: plugins");
    TCase *tests = add_case(suite, "plugins");
    tcase_add_checked_fixture(tests, install_plugins, NULL);
    tcase_add_loop_test(tests, the_demo_works, 0, 2);
    tcase_add_loop_test(tests, any_bytes_make_a_json_result, 0, 2);
    tcase_add_loop_test(tests, results_have_limits, 0, 2);
    tcase_add_loop_test(tests, a_status_other_than_0_fails_the_job, 0, 2);
    tcase_add_loop_test(tests, output_reaches_the_job, 0, 2);
    tcase_add_test(tests, buffered_output_stays_with_its_job);
    tcase_add_loop_test(tests, a_plugin_sees_its_cancellation, 0, 2);
    tcase_add_test(tests, a_hung_plugin_is_killed);
    tcase_add_loop_test(tests, state_lasts_until_teardown, 0, 2);
    tcase_add_loop_test(tests, a_failed_setup_is_a_spawn_failure, 0, 2);
    tcase_add_loop_test(tests, a_crash_names_its_signal_and_function, 0, ARRAY_SIZE(crashes));
    tcase_add_test(tests, exiting_in_a_job_is_a_crash);
    tcase_add_test(tests, a_host_that_exits_as_it_is_stopped_has_not_crashed);
    tcase_add_test(tests, stray_bytes_are_no_reply);
    tcase_add_test(tests, a_host_that_died_idle_is_replaced);
    tcase_add_loop_test(tests, reload_picks_up_new_code, 0, 2);
    tcase_add_loop_test(tests, reloads_pile_nothing_up, 0, 2);
    tcase_add_test(tests, a_bad_plugin_is_refused_and_the_old_config_serves);
    tcase_add_test(tests, hosts_are_bounded);
    if (geteuid() == 0)
        tcase_add_test(tests, another_user_loads_a_file_only_the_daemon_can_read);
    return suite;
}
