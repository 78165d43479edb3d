/* Each bad config is refused with its line, its key and a remedy. */
#include "tests/unit/config/load.h"

#define TOP(setting) "tasks: {}\n" setting "\n"
#define POOL(settings) "tasks: {}\npools:\n  p: {" settings "}\n"
#define TASK(settings) "tasks:\n  t:\n    " settings "\n"
#define SHELL(settings) TASK("shell: x\n    " settings)
#define PLUGIN(settings) TASK("plugin: p.so\n    function: f\n    " settings)
#define COMMAND(words) TASK("command: " words "\n    params: {file: path}")
#define PARAM(settings) TASK("command: [x, $p]\n    params:\n      p: " settings)

static const struct {
    const char *text, *place, *remedy;
} refusals[] = {
    {"", ":1: ", "empty"},
    {"# nothing\n---\n", ":1: ", "empty"},
    {"- a\n", ":1: ", "not a list"},
    {"pools: {}\n", ":1: tasks: ", "tasks: {}"},
    {"task: {}\n", ":1: task: ", "did you mean tasks?"},
    {"tasks: [a]\n", ":1: tasks: ", "not a list"},
    {TOP("tasks: {}"), ":2: tasks: ", "first given on line 1"},
    {TOP("---\nsocket: s"), ":2: ", "second YAML document"},
    {TOP("defaults: &unused {}"), ":2: defaults: ", "use one of: socket,"},
    {"pool: &a {}\ntasks: *a\n", ":1: pool: ", "did you mean pools?"},
    {TOP("\"so\\e[2Jcket\": s"), ":2: so\\u001b[2Jcket: ", "unknown setting"},
    {TOP("\xc2\xa0socket: s"), ":2: \\u00a0socket: ", "did you mean socket?"},
    {TOP("socket:\u00a0s\nstate_dir: s"), ":3: ", "line 2 has a no-break space"},
    {TOP("socket: caf\xe9 s"), ":2: ", "UTF-8"},
    {TOP("socket: \"a\\0b\""), ":2: socket: ", "NUL"},
    {TOP("socket:"), ":2: socket: ", "no value"},
    {TOP("socket: ''"), ":2: socket: ", "a path must have"},
    {TOP("socket: ~no-such-user/s"), ":2: socket: ", "no user"},
    {TOP("socket: /23456789012345678901234567890123456789012345678901234567890123456789012345678901"
         "234567890123456789012345678"),
     ":2: socket: ", "107 bytes"},
    {TOP("socket_group: no-such-group"), ":2: socket_group: ", "no group"},
    {TOP("stop_timeout: 30"), ":2: stop_timeout: ", "needs a unit"},
    {TOP("keep_failed: 99999d"), ":2: keep_failed: ", "the most is 36500d (or write forever)"},
    {TOP("max_history: 0"), ":2: max_history: ", "too small"},
    {TOP("metrics_listen: example.org:80"), ":2: metrics_listen: ", "127.0.0.1:9464"},
    {TOP("metrics_listen: :9464"), ":2: metrics_listen: ", "0.0.0.0:9464"},
    {TOP("metrics_listen: 127.0.0.1:65536"), ":2: metrics_listen: ", "port"},
    {TOP("x-a: &a [*a]"), ":2: x-a: ", "no complete &a"},
    {TOP("<<: 5"), ":2: ", "alias"},
    {TOP("<<: {}\n<<: {}"), ":3: <<: ", "[*one, *other]"},
    {"tasks:\n\tt: {}\n", ":2: ", "not tabs"},

    {TOP("pools:\n  core_size: 2"), ":3: pools.core_size: ", "name: value"},
    {TOP("pools: {a b: {}}"), ":2: pools.a b: ", "rename it"},
    {POOL("core_sise: 2"), ":3: pools.p.core_sise: ", "did you mean core_size?"},
    {POOL("coreSize: 2"), ":3: pools.p.coreSize: ", "did you mean core_size?"},
    {POOL("queue: 2"), ":3: pools.p.queue: ", "did you mean queue_capacity?"},
    {POOL("core_size:2"), ":3: pools.p.core_size:2: ", "space after"},
    {POOL("core_size: 2.5"), ":3: pools.p.core_size: ", "whole number"},
    {POOL("core_size: 010"), ":3: pools.p.core_size: ", "leading zero"},
    {POOL("core_size: -1"), ":3: pools.p.core_size: ", "the least is 0"},
    {POOL("core_size: 4294967297"), ":3: pools.p.core_size: ", "too large"},
    {POOL("max_size: 0"), ":3: pools.p.max_size: ", "the least is 1"},
    {POOL("core_size: 3, max_size: 2"), ":3: pools.p.max_size: ", "core_size (3) is above"},
    {POOL("keep_alive: 0, allow_core_timeout: true"), ":3: pools.p.keep_alive: ", "raise"},
    {POOL("queue_capacity: 0, rejection: discard_oldest"), ":3: pools.p.rejection: ", "hand-off"},
    {POOL("queue_capacity: -1"), ":3: pools.p.queue_capacity: ", "or write unbounded"},
    {POOL("rejection: caller-runs"), ":3: pools.p.rejection: ", "did you mean caller_runs?"},
    {POOL("prestart: maybe"), ":3: pools.p.prestart: ", "true or false"},
    {POOL("thread_name_prefix: \"a\\n\""), ":3: pools.p.thread_name_prefix: ", "printable"},

    {"tasks: {-t: {shell: x}}", ":1: tasks.-t: ", "rename it"},
    {"tasks: {a/b: {shell: x}}", ":1: tasks.a/b: ", "rename it"},
    {"tasks:\n  t: echo hi\n", ":2: tasks.t: ", "`shell:`"},
    {TASK("timeout: 1s"), ":2: tasks.t: ", "nothing to run"},
    {TASK("comand: [x]"), ":3: tasks.t.comand: ", "did you mean command?"},
    {TASK("shell: ' '"), ":3: tasks.t.shell: ", "empty"},
    {TASK("shell: ! grep x"), ":3: tasks.t.shell: ", "quotes"},
    {TASK("shell: {{x}}"), ":3: tasks.t.shell: ", "quotes"},
    {TASK("shell: [ -f x ]"), ":3: tasks.t.shell: ", "quotes"},
    {TASK("shell: echo a: b"), ":3: tasks.t: ", "quotes"},
    {TASK("plugin: p.so"), ":2: tasks.t.function: ", "missing"},
    {TASK("resident: [x, $HOME]"), ":3: tasks.t.resident: ", "as JSON"},
    {SHELL("command: [x]"), ":3: tasks.t.shell: ", "only one"},
    {SHELL("timeout: 30"), ":4: tasks.t.timeout: ", "needs a unit"},
    {SHELL("pool: defualt"), ":4: tasks.t.pool: ", "did you mean default?"},
    {SHELL("backoff: 2s\n    max_backoff: 1s"), ":5: tasks.t.max_backoff: ", "raise it"},
    {SHELL("max_concurrent: 0"), ":4: tasks.t.max_concurrent: ", "or write unbounded"},
    {SHELL("in_process: true"), ":4: tasks.t.in_process: ", "a shell task"},
    {SHELL("restart_after: 5"), ":4: tasks.t.restart_after: ", "a shell task"},
    {SHELL("user: no-such-user"), ":4: tasks.t.user: ", "no user"},
    {SHELL("allow:"), ":4: tasks.t.allow: ", "{} for no one"},
    {SHELL("allow: {user: [root]}"), ":4: tasks.t.allow.user: ", "did you mean users?"},
    {SHELL("allow:\n      users:\n      - root\n      - no-such-user"),
     ":7: tasks.t.allow.users: ", "no user"},
    {SHELL("env: [A=b]"), ":4: tasks.t.env: ", "not a list"},
    {SHELL("env: {A=b}"), ":4: tasks.t.env.A=b: ", "NAME: value"},
    {SHELL("env: {A: }"), ":4: tasks.t.env.A: ", "no value"},
    {SHELL("env: {PATH: '/opt/bin:$PATH'}"), ":4: tasks.t.env.PATH: ", "in full"},
    {SHELL("env: {JOBPOOL_JOB_ID: 1}"), ":4: tasks.t.env.JOBPOOL_JOB_ID: ", "remove it"},
    {SHELL("env: {a: 1}\n    params: {a: int}"), ":4: tasks.t.env.a: ", "also a param"},
    {SHELL("params: {https_proxy: string}"), ":4: tasks.t.params.https_proxy: ", "rename"},
    {SHELL("params: {PATH: string}"), ":4: tasks.t.params.PATH: ", "[a-z][a-z0-9_]*"},
    {SHELL("params: [file]"), ":4: tasks.t.params: ", "{file: path"},
    {PLUGIN("cwd: caller"), ":5: tasks.t.cwd: ", "many callers"},
    {PLUGIN("user: root\n    in_process: true"), ":5: tasks.t.user: ", "in_process"},
    {PLUGIN("env: {A: b}\n    in_process: true"), ":5: tasks.t.env: ", "in_process"},
    {PLUGIN("cwd: /\n    in_process: true"), ":5: tasks.t.cwd: ", "in_process"},
    {PLUGIN("max_memory: 1G\n    in_process: true"), ":5: tasks.t.max_memory: ", "in_process"},

    {COMMAND("gzip -k x"), ":3: tasks.t.command: ", "list of words"},
    {COMMAND("[gzip -k x]"), ":3: tasks.t.command: ", "commas"},
    {COMMAND("[]"), ":3: tasks.t.command: ", "list of words"},
    {COMMAND("['']"), ":3: tasks.t.command: ", "missing"},
    {COMMAND("[find, -exec, rm, {}, +]"), ":3: tasks.t.command: ", "quotes"},
    {COMMAND("[x, ${file}]"), ":3: tasks.t.command: ", "quotes"},
    {COMMAND("[x, '${file}']"), ":3: tasks.t.command: ", "exactly $file"},
    {COMMAND("[x, --in=$file]"), ":3: tasks.t.command: ", "`shell`"},
    {COMMAND("[x, $file.gz]"), ":3: tasks.t.command: ", "`shell`"},
    {COMMAND("[x, $other]"), ":3: tasks.t.command: ", "`shell`"},
    {COMMAND("\n    - x\n    - $HOME/x"), ":5: tasks.t.command: ", "`shell`"},

    {PARAM("integer"), ":5: tasks.t.params.p: ", "use one of: string, path, int"},
    {PARAM(""), ":5: tasks.t.params.p: ", "p: string"},
    {PARAM("{type: int, pattern: x}"), ":5: tasks.t.params.p.pattern: ", "an int"},
    {PARAM("{pattern: '\\d+'}"), ":5: tasks.t.params.p.pattern: ", "[0-9]"},
    {PARAM("{type: int, default: x}"), ":5: tasks.t.params.p.default: ", "whole number"},
    {PARAM("{type: int, min: 1, default: 0}"), ":5: tasks.t.params.p.default: ", "at least 1"},
    {PARAM("{type: int, min: 2, max: 1}"), ":5: tasks.t.params.p.min: ", "above max"},
    {PARAM("{choices: [a], default: b}"), ":5: tasks.t.params.p.default: ", "not one of \"a\""},
    {PARAM("{choices: []}"), ":5: tasks.t.params.p.choices: ", "list of values"},
    {PARAM("{default: -v}"), ":5: tasks.t.params.p.default: ", "allow_dash"},
    {PARAM("{default: null}"), ":5: tasks.t.params.p.default: ", "no value"},
};

static void assert_refused(const char *text, const char *place, const char *remedy) {
    AUTO_BUFFER struct buffer error = {0};
    ck_assert_ptr_null(try_load(text, &error));
    assert_holds(&error, FOLDER "/");
    assert_holds(&error, place);
    assert_holds(&error, remedy);
}

START_TEST(a_refusal_names_line_key_and_remedy) {
    assert_refused(refusals[_i].text, refusals[_i].place, refusals[_i].remedy);
}

START_TEST(a_file_that_cannot_be_read_is_named) {
    AUTO_BUFFER struct buffer error = {0};
    ck_assert_ptr_null(config_load("/no/such.yaml", &error));
    assert_holds(&error, "/no/such.yaml: cannot open the config: No such file");
    ck_assert_ptr_null(config_load("/", &error));
    assert_holds(&error, "Is a directory");
    ck_assert_ptr_null(config_load("/dev/zero", &error));
    assert_holds(&error, "limit of 8 MiB");
}

START_TEST(aliases_cannot_multiply_without_end) {
    AUTO_BUFFER struct buffer text = {0};
    buffer_add_text(&text, "tasks: {}\nx-0: &a0 [x, x]\n");
    for (int i = 1; i < 60; i++)
        buffer_printf(&text, "x-%d: &a%d [*a%d, *a%d]\n", i, i, i - 1, i - 1);
    assert_refused(buffer_text(&text), "aliases expanded", "limit of 64 MiB");
}

START_TEST(nesting_is_limited_with_and_without_aliases) {
    AUTO_BUFFER struct buffer brackets = {0}, aliases = {0};
    buffer_add_text(&aliases, "tasks: {}\nx-0: &a0 []\n");
    for (int i = 1; i < 100000; i++) {
        buffer_add_char(&brackets, '[');
        buffer_printf(&aliases, "x-%d: &a%d [*a%d]\n", i, i, i - 1);
    }
    assert_refused(buffer_text(&brackets), ":1: ", "limit of 64 levels");
    assert_refused(buffer_text(&aliases), ":65: ", "limit of 64 levels");
}

START_TEST(patterns_cannot_fill_the_memory) {
    AUTO_BUFFER struct buffer text = {0};
    buffer_add_text(&text, "x-task: &t {shell: x, params: {p: {pattern: 'a{4000}'}}}\ntasks:\n");
    for (int i = 0; i < 1000; i++)
        buffer_printf(&text, "  t%d: *t\n", i);
    assert_refused(buffer_text(&text), ".params.p.pattern: ", "patterns together");
}

START_TEST(only_root_runs_jobs_as_another_user) {
    uid_t own = geteuid();
    ck_assert(own != 0 || seteuid(1) == 0);
    assert_refused(SHELL("user: root"), ":4: tasks.t.user: ", "runs as root");
    ck_assert_int_eq(seteuid(own), 0);
}

Suite *test_suite(void) {
    TCase *tests = tcase_create("refusals");
    tcase_add_loop_test(tests, a_refusal_names_line_key_and_remedy, 0, ARRAY_SIZE(refusals));
    tcase_add_test(tests, a_file_that_cannot_be_read_is_named);
    tcase_add_test(tests, aliases_cannot_multiply_without_end);
    tcase_add_test(tests, nesting_is_limited_with_and_without_aliases);
    tcase_add_test(tests, patterns_cannot_fill_the_memory);
    tcase_add_test(tests, only_root_runs_jobs_as_another_user);
    Suite *suite = suite_create("config refusals");
    suite_add_tcase(suite, tests);
    return suite;
}
