#include "daemon/base/clock.h"
#include "proto/limits.h"
#include "tests/unit/config/load.h"

#include <netinet/in.h>
#include <pwd.h>

static void print(const char *text, struct buffer *out) {
    AUTO_CONFIG struct config *config = load(text);
    config_print(config, out);
}

START_TEST(defaults_are_filled_in) {
    AUTO_CONFIG struct config *config = load("state_dir: ./s\ntasks: {t: {command: [x]}}");
    ck_assert_str_eq(config->error_log, FOLDER "/s/errors.jsonl");
    ck_assert_int_eq(config->socket_group, (gid_t)-1);
    ck_assert_int_eq(config->drain_timeout, 30 * SECOND);
    ck_assert_int_eq(config->stop_timeout, 90 * SECOND);
    ck_assert_ptr_null(config->metrics_listen);
    const struct task_config *task = config->tasks;
    ck_assert_ptr_eq(task->config, config);
    ck_assert_str_eq(task->cwd, FOLDER);
    ck_assert_int_eq(task->max_output, 64 * MIB);
    ck_assert_ptr_null(task->env[0]);
    ck_assert(!task->timeout && !task->retries && !task->idempotent && !task->allow.given);
    const struct pool_settings *pool = &task->pool->settings;
    ck_assert(pool->core_size > 0 && pool->max_size == pool->core_size);
    ck_assert_int_eq(pool->queue_capacity, 1000000);
    ck_assert_str_eq(pool->thread_name_prefix, "default-");
}

START_TEST(defaults_give_way_to_related_settings) {
    AUTO_CONFIG struct config *config = load("stop_timeout: 2s\n"
                                             "pools: {a: {max_size: 1}, b: {core_size: 0}}\n"
                                             "tasks:\n"
                                             "  slow: {shell: x, backoff: 2h}\n"
                                             "  fast: {shell: x, max_backoff: 5ms}\n");
    ck_assert_int_eq(config->drain_timeout, 2 * SECOND);
    ck_assert_int_eq(config->pools[0].settings.core_size, 1);
    ck_assert_int_eq(config->pools[1].settings.max_size, 1);
    ck_assert_int_eq(config->tasks[0].max_backoff, 7200 * SECOND);
    ck_assert_int_eq(config->tasks[1].backoff, 5 * MILLISECOND);
}

START_TEST(root_gets_the_system_paths_and_a_user_their_own) {
    setenv("XDG_RUNTIME_DIR", "/run/u", 1);
    setenv("XDG_STATE_HOME", "/state", 1);
    setenv("XDG_CONFIG_HOME", "/conf", 1);
    uid_t own = geteuid();
    ck_assert(_i == 0 || own != 0 || seteuid(1) == 0);
    bool is_root = geteuid() == 0;
    AUTO_CONFIG struct config *config = load("tasks: {}");
    AUTO_FREE char *path = config_default_path();
    ck_assert_int_eq(seteuid(own), 0);
    ck_assert_str_eq(config->socket,
                     is_root ? "/run/jobpool/jobpool.sock" : "/run/u/jobpool/jobpool.sock");
    ck_assert_str_eq(config->state_dir, is_root ? "/var/lib/jobpool" : "/state/jobpool");
    ck_assert_str_eq(path, is_root ? "/etc/jobpool/jobpool.yaml" : "/conf/jobpool/jobpool.yaml");
}

START_TEST(the_default_pool_exists_only_where_needed) {
    AUTO_CONFIG struct config *empty = load("tasks:\n");
    AUTO_CONFIG struct config *unused = load("pools: {a: }\ntasks: {t: {shell: x, pool: a}}");
    AUTO_CONFIG struct config *used = load("pools: {a: }\ntasks: {t: {shell: x}, u: {shell: x}}");
    ck_assert_str_eq(empty->pools[0].name, "default");
    ck_assert_int_eq(unused->pool_count, 1);
    ck_assert_int_eq(used->pool_count, 2);
    ck_assert_str_eq(used->tasks[1].pool->name, "default");
    ck_assert_int_eq(used->generation, unused->generation + 1);
}

START_TEST(words_and_variables_keep_their_spelling) {
    setenv("HOME", "/home/me", 1);
    AUTO_CONFIG struct config *config =
        load("tasks:\n  t:\n"
             "    command: [~/x, 1.10, 010, no, null, '', ~, '~', a~, $$x, $$, '{print $NF}']\n"
             "    env: {A: 1.10, B: yes, C: '', D: $HOME}\n"
             "    cwd: ~\n");
    const struct task_config *task = config->tasks;
    const char *words[] = {"/home/me/x", "1.10", "010", "no", "null", "",
                           "/home/me",   "~",    "a~",  "$x", "$$",   "{print $NF}"};
    const char *env[] = {"A=1.10", "B=yes", "C=", "D=$HOME", NULL};
    ck_assert_int_eq(task->word_count, ARRAY_SIZE(words));
    for (size_t i = 0; i < ARRAY_SIZE(words); i++)
        ck_assert_str_eq(task->words[i].text, words[i]);
    for (size_t i = 0; i < ARRAY_SIZE(env); i++)
        ck_assert_pstr_eq(task->env[i], env[i]);
    ck_assert_str_eq(task->cwd, "/home/me");
}

START_TEST(only_a_host_without_params_takes_any_args) {
    AUTO_CONFIG struct config *config = load("tasks:\n"
                                             "  a: {resident: [x]}\n"
                                             "  b: {plugin: p, function: f, params: }\n"
                                             "  c: {shell: x}\n");
    ck_assert(config->tasks[0].takes_any_args);
    ck_assert(!config->tasks[1].takes_any_args && !config->tasks[2].takes_any_args);
}

START_TEST(accounts_go_by_name_or_number) {
    AUTO_CONFIG struct config *config = load(
        "socket_group: root\ntasks: {t: {shell: x, allow: {users: [root, 54321], groups: 0}}}");
    const struct task_allow *allow = &config->tasks->allow;
    ck_assert_int_eq(config->socket_group, 0);
    ck_assert(allow->given && allow->user_count == 2 && allow->group_count == 1);
    ck_assert(allow->users[0] == 0 && allow->users[1] == 54321 && allow->groups[0] == 0);
}

START_TEST(a_task_has_its_users_ids_and_home) {
    AUTO_CONFIG struct config *config = load("tasks:\n"
                                             "  a: {shell: x, user: daemon, cwd: ~/x}\n"
                                             "  b: {shell: x, user: root}\n");
    const struct passwd *entry = getpwnam("daemon");
    const struct task_user *user = config->tasks[0].user;
    AUTO_FREE char *cwd = xasprintf("%s/x", entry->pw_dir);
    ck_assert(user->uid == entry->pw_uid && user->groups[0] == entry->pw_gid);
    ck_assert_str_eq(config->tasks[0].cwd, cwd);
    ck_assert_ptr_null(config->tasks[1].user);
}

START_TEST(a_metrics_port_alone_is_on_loopback) {
    AUTO_CONFIG struct config *v4 = load("tasks: {}\nmetrics_listen: 9464");
    AUTO_CONFIG struct config *v6 = load("tasks: {}\nmetrics_listen: '[::1]:80'");
    AUTO_CONFIG struct config *off = load("tasks: {}\nmetrics_listen: off");
    const struct sockaddr_in *address = (struct sockaddr_in *)&v4->metrics_address;
    ck_assert(address->sin_addr.s_addr == htonl(INADDR_LOOPBACK) &&
              address->sin_port == htons(9464));
    ck_assert_int_eq(v6->metrics_address.ss_family, AF_INET6);
    ck_assert_ptr_null(off->metrics_listen);
}

static const char *const spellings[] = {
    "tasks:\n  größe:\n    command: [/a b/c, -x]\n    timeout: 90m\n    idempotent: true\n"
    "    retries: 3\n    max_output: 1MiB\n",
    "\xef\xbb\xbf# saved on Windows\r\n---\r\ntasks:\r\n  größe:   \r\n\r\n    command:\r\n"
    "    - /a b/c # comment\r\n    - -x\r\n    timeout: 1.5h\r\n    idempotent: Yes\r\n"
    "    retries: '3'\r\n    max_output: 1M\r\n...\r\n",
    "{\"tasks\":{\"gr\\u00f6\\u00dfe\":{\"command\":[\"/a b/c\",\"-x\"],\"timeout\":\"5400 s\",\n"
    "\t\"idempotent\":true,\"retries\":3,\"max_output\":\"1024KiB\",\"user\":null}}}",
    "common: &a {timeout: 1h30m, retries: 9, max_concurrent: 4}\n"
    "x-more: &b {timeout: 1s, idempotent: True, max_output: &size 1 MiB}\n"
    "tasks:\n  größe:\n    retries: !!int 3\n    <<: [*a, *b]\n    max_output: *size\n"
    "    max_concurrent: ~\n    command: ['/a b/c', \"-x\"]\n---\n",
};

START_TEST(every_spelling_gives_the_same_config) {
    AUTO_BUFFER struct buffer clean = {0}, other = {0};
    print(spellings[0], &clean);
    print(spellings[_i], &other);
    assert_holds(&clean, "timeout: 1h30m\n");
    ck_assert_str_eq(buffer_text(&other), buffer_text(&clean));
}

START_TEST(what_is_printed_loads_to_the_same) {
    AUTO_BUFFER struct buffer first = {0}, second = {0};
    print("keep_failed: forever\nsocket_group: 0\n"
          "pools: {'1': {queue_capacity: unbounded, thread_name_prefix: 'a: '}}\n"
          "tasks:\n"
          "  'no': {shell: \"a\\n\\t'b' \\\"c\\\" \\\\ \\u2028 \\e\", env: {A: '~'}, allow: {}}\n"
          "  c:\n"
          "    command: [$l, $$l, '~', 'null', '-', '', $n]\n"
          "    cwd: caller\n"
          "    params:\n"
          "      l: {type: list, default: ['a, b'], pattern: '[^\"]*', max: 2}\n"
          "      n: {type: number, choices: [1, 0.1], default: 0.1}\n"
          "      j: {type: json, default: {a: [1, '1', null, True]}}\n"
          "  p: {plugin: p.so, function: f, in_process: true, params: {}}\n",
          &first);
    assert_holds(&first, "default: \"{\\\"a\\\":[1,\\\"1\\\",null,true]}\"\n");
    print(buffer_text(&first), &second);
    ck_assert_str_eq(buffer_text(&second), buffer_text(&first));
}

START_TEST(ten_thousand_tasks_and_pools_load) {
    AUTO_BUFFER struct buffer pools = {0}, tasks = {0};
    for (int i = 0; i < 10000; i++) {
        buffer_printf(&pools, "  p%d: {core_size: 1}\n", i);
        buffer_printf(&tasks, "  t%d: {command: [x, $a], params: {a: int}, pool: p%d}\n", i, i);
    }
    AUTO_FREE char *text =
        xasprintf("pools:\n%stasks:\n%s", buffer_text(&pools), buffer_text(&tasks));
    AUTO_CONFIG struct config *config = load(text);
    ck_assert_str_eq(config->tasks[9999].pool->name, "p9999");
}

START_TEST(a_long_list_is_checked_against_many_choices) {
    AUTO_BUFFER struct buffer words = {0};
    for (int i = 0; i < 100000; i++)
        buffer_printf(&words, "w%d,", i);
    AUTO_FREE char *text = xasprintf(
        "tasks: {t: {shell: x, params: {p: {type: list, choices: &all [%s], default: *all}}}}",
        buffer_text(&words));
    AUTO_CONFIG struct config *config = load(text);
    ck_assert_int_eq(json_array_size(config->tasks->params->default_value), 100000);
}

START_TEST(null_choices_allow_any_value) {
    AUTO_CONFIG struct config *config =
        load("tasks: {t: {command: [x, $p], params: {p: {choices: null, default: any}}}}");
    ck_assert(!config->tasks->params->choices && config->tasks->params->refuses_dash);
}

START_TEST(a_reference_keeps_the_config) {
    struct config *config = load("tasks: {t: {shell: x}}");
    AUTO_CONFIG struct config *kept = config_ref(config);
    config_unref(config);
    ck_assert_str_eq(kept->tasks->shell, "x");
}

Suite *test_suite(void) {
    TCase *tests = tcase_create("load");
    tcase_add_test(tests, defaults_are_filled_in);
    tcase_add_test(tests, defaults_give_way_to_related_settings);
    tcase_add_loop_test(tests, root_gets_the_system_paths_and_a_user_their_own, 0, 2);
    tcase_add_test(tests, the_default_pool_exists_only_where_needed);
    tcase_add_test(tests, words_and_variables_keep_their_spelling);
    tcase_add_test(tests, only_a_host_without_params_takes_any_args);
    tcase_add_test(tests, accounts_go_by_name_or_number);
    if (geteuid() == 0)
        tcase_add_test(tests, a_task_has_its_users_ids_and_home);
    tcase_add_test(tests, a_metrics_port_alone_is_on_loopback);
    tcase_add_loop_test(tests, every_spelling_gives_the_same_config, 1, ARRAY_SIZE(spellings));
    tcase_add_test(tests, what_is_printed_loads_to_the_same);
    tcase_add_test(tests, ten_thousand_tasks_and_pools_load);
    tcase_add_test(tests, a_long_list_is_checked_against_many_choices);
    tcase_add_test(tests, null_choices_allow_any_value);
    tcase_add_test(tests, a_reference_keeps_the_config);
    Suite *suite = suite_create("config loading");
    suite_add_tcase(suite, tests);
    return suite;
}
