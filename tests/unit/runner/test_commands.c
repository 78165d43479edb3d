/* What a command or shell job is given, and how its end is reported. */
#include "tests/unit/runner/harness.h"

#include "daemon/runner/descriptors.h"
#include "proto/limits.h"

#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

START_TEST(reports_exit_status_and_exact_output) {
    use_script("", "echo hello; printf '\\xc3\\0x' >&2; exit 3");
    RUN();
    ASSERT_FAILURE(RUN_EXIT, "exited with status 3");
    ck_assert_int_eq(outcome.exit_code, 3);
    ck_assert_str_eq(buffer_text(&out), "hello\n");
    ck_assert_uint_eq(err.size, 3);
    ck_assert_mem_eq(err.data, "\xc3\0x", 3);
}

START_TEST(reports_a_signal) {
    use_script("", "kill -USR1 0");
    RUN();
    ASSERT_FAILURE(RUN_SIGNAL, "SIGUSR1");
    ck_assert_int_eq(outcome.signal, SIGUSR1);
    ck_assert_int_eq(outcome.exit_code, -1);
}

#define ALL_TYPES "params: {s: string, i: int, n: number, w: number, b: bool, j: json, l: list},"
#define ALL_VALUES                                                                                 \
    "{\"s\":{\"base64\":\"/yQoeCk=\"},\"i\":-7,\"n\":0.1,\"w\":2.0,\"b\":true,\"j\":\"q\","        \
    "\"l\":[\"a b\",\"\",\"*\\n\"]}"
#define ALL_WORDS "[\xff$(x)][-7][0.1][2][true][\"q\"][a b][][*\n]"

START_TEST(arguments_become_words) {
    use_tasks("t: {" ALL_TYPES " command: [printf, --, '[%%s]', $s, $i, $n, $w, $b, $j, $l]}");
    RUN(.args = ALL_VALUES);
    ASSERT_OUTPUT(ALL_WORDS);
    ck_assert_int_eq(outcome.exit_code, 0);
}

START_TEST(the_first_word_may_be_a_single_digit) {
    use_tasks("t: {params: {n: number}, command: [$n]}");
    RUN(.args = "{\"n\":2}");
    ASSERT_FAILURE(RUN_SPAWN, "cannot run 2:");
}

START_TEST(arguments_become_variables) {
    use_script(ALL_TYPES, "printf '[%s]' \"$s\" \"$i\" \"$n\" \"$w\" \"$b\" \"$j\" \"${l[@]}\"");
    RUN(.args = ALL_VALUES);
    ASSERT_OUTPUT(ALL_WORDS);
}

START_TEST(lists_stay_apart) {
    use_script("params: {a: list, b: list, c: list},", "echo ${#a[@]} ${#b[@]} ${c[*]} $LINENO");
    RUN(.args = "{\"a\":[\"1\",\"2\"],\"b\":[],\"c\":[\"x\",\"y\"]}");
    ASSERT_OUTPUT("2 0 x y 1\n");
}

START_TEST(unusable_arguments_start_nothing) {
    use_tasks("t: {params: {l: {type: list, allow_dash: true}}, command: [$l]}");
    const char *const unusable[] = {"{}", "{\"l\":[]}", "{\"l\":[\"true\",\"a\\u0000b\"]}"};
    RUN(.args = unusable[_i]);
    ASSERT_FAILURE(RUN_SPAWN, "argument l");
}

static const char *const failing_scripts[] = {
    "false; true",
    "false | cat",
    "x=$(false; true)",
    "echo \"$(false)\"; true",
    "export x=`false`",
    "cat <(false)",
    "for x in $(false); do :; done",
};

START_TEST(no_step_fails_unseen) {
    use_script("", failing_scripts[_i]);
    RUN();
    ASSERT_STATUS(RUN_EXIT);
}

START_TEST(handled_failures_are_no_failures) {
    use_script("", "x=$(false) || echo a; if [ -z \"$(false)\" ]; then echo b; fi\n"
                   "head -1 <(yes c); f() { false; }; f & wait $! || echo d\n"
                   "set +e; echo \"e$(false)\"");
    RUN();
    ASSERT_OUTPUT("a\nb\nc\nd\ne\n");
}

START_TEST(environment_is_small_and_fixed) {
    setenv("SECRET", "of the daemon", 1);
    use_tasks("t: {command: [env], env: {HOME: /h, USER: u, USERS: x}}");
    RUN();
    ASSERT_OUTPUT("PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin\n"
                  "LANG=C.UTF-8\nJOBPOOL_JOB_ID=1\nJOBPOOL_ATTEMPT=3\nHOME=/h\nUSER=u\nUSERS=x\n");
}

START_TEST(nothing_of_the_daemon_leaks) {
    struct rlimit limit;
    getrlimit(RLIMIT_NOFILE, &limit);
    AUTO_FREE char *first_limit = xasprintf("%ld\n", (long)limit.rlim_cur);
    limit.rlim_cur--;
    setrlimit(RLIMIT_NOFILE, &limit);
    sigset_t blocked;
    sigemptyset(&blocked);
    sigaddset(&blocked, SIGUSR1);
    sigprocmask(SIG_BLOCK, &blocked, NULL);
    signal(SIGHUP, SIG_IGN);
    AUTO_CLOSE int stray = open("/dev/null", O_RDONLY);
    ck_assert_int_ge(stray, 0);
    use_tasks("fds: {command: [ls, /proc/self/fd]}, limit: {shell: ulimit -n},"
              "signals: {command: [grep, -cE, '^Sig(Blk|Ign):.0*$', /proc/self/status]}");
    RUN(.task = "fds");
    ASSERT_OUTPUT("0\n1\n2\n3\n"); /* 3 is the listing itself */
    RUN(.task = "signals");
    ASSERT_OUTPUT("2\n");
    RUN(.task = "limit");
    ASSERT_OUTPUT(first_limit);
}

START_TEST(large_stdin_flows_or_is_ignored) {
    AUTO_BUFFER struct buffer input = {0};
    for (int i = 0; input.size < 8 * MIB; i++)
        buffer_add(&input, &i, sizeof i);
    use_tasks("t: {command: [cat]}, deaf: {command: ['true']}, "
              "which: {command: [readlink, /proc/self/fd/0]}");
    RUN(.input = buffer_slice(&input));
    ASSERT_STATUS(RUN_SUCCEEDED);
    ck_assert(out.size == input.size && memcmp(out.data, input.data, out.size) == 0);
    RUN(.task = "deaf", .input = buffer_slice(&input));
    ASSERT_OUTPUT("");
    RUN(.task = "which");
    ASSERT_OUTPUT("/dev/null\n");
}

START_TEST(output_in_an_enlarged_pipe_is_all_read) {
    use_tasks("t: {command: [perl, -e, 'fcntl(STDOUT, 1031, 1 << 19); print \"x\" x 500000']}");
    RUN();
    ASSERT_STATUS(RUN_SUCCEEDED);
    ck_assert_uint_eq(out.size, 500000);
}

START_TEST(words_may_outgrow_the_socket_buffer) {
    AUTO_BUFFER struct buffer args = {0};
    buffer_add_text(&args, "{\"l\":[\"\"");
    for (int i = 0; i < 9; i++)
        buffer_printf(&args, ",\"%0100000d\"", i);
    buffer_add_text(&args, "]}");
    use_tasks("t: {params: {l: list}, command: [printf, --, '%%s', $l]}");
    RUN(.args = buffer_text(&args));
    ASSERT_STATUS(RUN_SUCCEEDED);
    ck_assert_uint_eq(out.size, 900000);
}

START_TEST(finds_programs_and_folders) {
    mkdir("sub", 0755);
    write_file("tool", "#!/bin/sh\necho top ${PWD##*/}");
    write_file("sub/tool", "echo sub ${PWD##*/}");
    write_file("only_top", "#!/bin/sh\necho only");
    use_tasks("t: {command: [./tool], cwd: sub}, beside: {command: [./only_top], cwd: sub},"
              "caller: {command: [./tool], cwd: caller},"
              "path: {command: [tool], cwd: /usr, env: {PATH: '/nowhere:%s'}}",
              scratch);
    RUN();
    ASSERT_OUTPUT("sub sub\n");
    RUN(.task = "beside");
    ASSERT_OUTPUT("only\n");
    AUTO_FREE char *sub = xasprintf("%s/sub", scratch);
    RUN(.task = "caller", .cwd = sub);
    ASSERT_OUTPUT("top sub\n");
    RUN(.task = "path");
    ASSERT_OUTPUT("top usr\n");
}

START_TEST(explains_why_it_could_not_start) {
    write_file("script", "#!/no/such/shell\n");
    write_file("data", "");
    chmod("data", 0644);
    use_tasks("a: {command: [no-such-program]}, b: {command: [./script]}, c: {command: [./data]},"
              "d: {command: ['true'], cwd: caller}");
    RUN(.task = "a");
    ASSERT_FAILURE(RUN_SPAWN, "no-such-program: not found in the job's PATH");
    ck_assert_int_eq(outcome.exit_code, -1);
    RUN(.task = "b");
    ASSERT_FAILURE(RUN_SPAWN, "interpreter");
    RUN(.task = "c");
    ASSERT_FAILURE(RUN_SPAWN, "data: Permission denied");
    RUN(.task = "d", .cwd = "/no/such/folder");
    ASSERT_FAILURE(RUN_SPAWN, "working directory /no/such/folder");
    RUN(.task = "d");
    ASSERT_OUTPUT("");
}

START_TEST(lack_of_descriptors_passes) {
    use_script("", "cat");
    size_t before = count_descriptors();
    struct rlimit limit;
    getrlimit(RLIMIT_NOFILE, &limit);
    int refusals = 0;
    for (limit.rlim_cur = before + 2;; limit.rlim_cur++, refusals++) {
        setrlimit(RLIMIT_NOFILE, &limit);
        RUN(.input = slice_of("in"));
        if (outcome.status != RUN_NO_RESOURCES)
            break;
    }
    ASSERT_OUTPUT("in");
    ck_assert_int_gt(refusals, 0);
    ck_assert_uint_eq(count_descriptors(), before + 1); /* the runner's socket */
}

START_TEST(runs_as_another_user) {
    use_script("user: nobody,", "id -un > /dev/stdout; echo $USER $(id -G) $(cat /dev/stdin)");
    RUN(.input = slice_of("in"));
    ASSERT_OUTPUT("nobody\nnobody 65534 in\n");
}

START_TEST(warns_of_settings_that_mislead) {
    AUTO_CLOSE int saved = dup(STDERR_FILENO), log = open("log", O_WRONLY | O_CREAT, 0600);
    dup2(log, STDERR_FILENO);
    use_script("max_memory: 64MiB, params: {a: list, ab: list},", "echo \"${a[@]}\" $ab");
    dup2(saved, STDERR_FILENO);
    AUTO_BUFFER struct buffer text = {0};
    fd_read_file("log", &text);
    ASSERT_HAS(buffer_text(&text), "task t: max_memory is not enforced");
    ASSERT_HAS(buffer_text(&text), "$ab is only the first item");
    ck_assert(!strstr(buffer_text(&text), "$a is"));
}

Suite *test_suite(void) {
    Suite *suite = suite_create("runner: commands");
    TCase *tests = add_case(suite, "commands");
    tcase_add_test(tests, reports_exit_status_and_exact_output);
    tcase_add_test(tests, reports_a_signal);
    tcase_add_test(tests, arguments_become_words);
    tcase_add_test(tests, the_first_word_may_be_a_single_digit);
    tcase_add_test(tests, arguments_become_variables);
    tcase_add_test(tests, lists_stay_apart);
    tcase_add_loop_test(tests, unusable_arguments_start_nothing, 0, 3);
    tcase_add_loop_test(tests, no_step_fails_unseen, 0, ARRAY_SIZE(failing_scripts));
    tcase_add_test(tests, handled_failures_are_no_failures);
    tcase_add_test(tests, environment_is_small_and_fixed);
    tcase_add_test(tests, nothing_of_the_daemon_leaks);
    tcase_add_test(tests, large_stdin_flows_or_is_ignored);
    tcase_add_test(tests, output_in_an_enlarged_pipe_is_all_read);
    tcase_add_test(tests, words_may_outgrow_the_socket_buffer);
    tcase_add_test(tests, finds_programs_and_folders);
    tcase_add_test(tests, explains_why_it_could_not_start);
    tcase_add_test(tests, lack_of_descriptors_passes);
    tcase_add_test(tests, warns_of_settings_that_mislead);
    if (geteuid() == 0)
        tcase_add_test(tests, runs_as_another_user);
    return suite;
}
