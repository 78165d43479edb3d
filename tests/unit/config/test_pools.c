#include "daemon/base/clock.h"
#include "tests/unit/config/load.h"

static struct config *load_pool(const char *settings) {
    AUTO_FREE char *text = xasprintf("tasks: {}\npools: {p: {%s}}", settings);
    return load(text);
}

static bool tune(struct pool_settings *pool, const char *changes, struct buffer *error) {
    json_auto_t *json = json_loads(changes, JSON_ALLOW_NUL, NULL);
    ck_assert_ptr_nonnull(json);
    return pool_settings_tune(pool, json, error);
}

START_TEST(tune_takes_values_and_strings_together) {
    AUTO_BUFFER struct buffer error = {0};
    struct pool_settings pool = {.core_size = 1, .max_size = 2, .keep_alive = SECOND};
    ck_assert(tune(&pool,
                   "{\"pool\": \"p\", \"core_size\": 8, \"max_size\": \"16\", \"prestart\": true,"
                   " \"queue_capacity\": \"unbounded\", \"rejection\": \"block\","
                   " \"keep_alive\": null, \"thread_name_prefix\": \"w\"}",
                   &error));
    ck_assert(pool.core_size == 8 && pool.max_size == 16 && pool.prestart);
    ck_assert(pool.queue_capacity == CONFIG_UNBOUNDED && pool.rejection == REJECTION_BLOCK);
    ck_assert_int_eq(pool.keep_alive, SECOND);
    ck_assert_str_eq(pool.thread_name_prefix, "w");
}

static const struct {
    const char *change, *cause;
} refusals[] = {
    {"\"core_size\": 3", "core_size: core_size (3) is above max_size (2)"},
    {"\"max_size\": 1", "max_size: core_size (2) is above max_size (1)"},
    {"\"allow_core_timeout\": true", "keep_alive of 0"},
    {"\"rejection\": \"discard_oldest\"", "direct hand-off"},
    {"\"keep_alive\": 30", "keep_alive: \"30\" needs a unit"},
    {"\"max_size\": 4294967298", "too large"},
    {"\"max_size\": 2.5", "whole number"},
    {"\"max_size\": \"\"", "whole number"},
    {"\"max_size\": \"3\\u00009\"", "whole number"},
    {"\"max_size\": [3]", "not a list"},
    {"\"maxsize\": 3", "did you mean max_size?"},
};

START_TEST(a_refused_tune_changes_nothing) {
    AUTO_BUFFER struct buffer error = {0};
    AUTO_FREE char *changes = xasprintf("{\"prestart\": true, %s}", refusals[_i].change);
    struct pool_settings pool = {.core_size = 2, .max_size = 2};
    ck_assert(!tune(&pool, changes, &error));
    assert_holds(&error, refusals[_i].cause);
    ck_assert(pool.core_size == 2 && pool.max_size == 2 && !pool.prestart && !pool.rejection);
}

static const struct {
    const char *settings, *warning;
} traps[] = {
    {"", NULL},
    {"core_size: 1, max_size: 8, growth: threads_first", NULL},
    {"core_size: 0, max_size: 8, queue_capacity: 0, rejection: caller_runs", NULL},
    {"core_size: 0, max_size: 1", NULL},
    {"core_size: 1, max_size: 8", "max_size 8 will hardly ever be reached"},
    {"core_size: 1, max_size: 8, queue_capacity: unbounded", "growth: threads_first"},
    {"core_size: 4, queue_capacity: 3", "queue_capacity 3 is smaller than max_size 4"},
    {"core_size: 3, max_size: 4, queue_capacity: 10", "extra worker and overtakes"},
    {"core_size: 3, queue_capacity: 10, rejection: caller_runs", "because caller_runs"},
};

START_TEST(a_trap_gets_one_line_and_a_sound_pool_none) {
    AUTO_BUFFER struct buffer out = {0};
    AUTO_CONFIG struct config *config = load_pool(traps[_i].settings);
    config_explain_traps(config, &out);
    if (traps[_i].warning) {
        assert_holds(&out, traps[_i].warning);
        ck_assert_str_eq(strchr(out.data, '\n'), "\n");
    } else {
        ck_assert_str_eq(buffer_text(&out), "");
    }
}

START_TEST(only_a_close_word_is_suggested) {
    const char *const words[] = {"max_size", "max_output", "pool", "a"};
    ck_assert_pstr_eq(config_closest_word("POOL", words, 4), "pool");
    ck_assert_pstr_eq(config_closest_word("max_szie", words, 4), "max_size");
    ck_assert_pstr_eq(config_closest_word("max_o", words, 4), "max_output");
    ck_assert_ptr_null(config_closest_word("max", words, 4));
    ck_assert_ptr_null(config_closest_word("b", words, 4));
    ck_assert_ptr_null(config_closest_word("", words, 4));
}

Suite *test_suite(void) {
    TCase *tests = tcase_create("pools");
    tcase_add_test(tests, tune_takes_values_and_strings_together);
    tcase_add_loop_test(tests, a_refused_tune_changes_nothing, 0, ARRAY_SIZE(refusals));
    tcase_add_loop_test(tests, a_trap_gets_one_line_and_a_sound_pool_none, 0, ARRAY_SIZE(traps));
    tcase_add_test(tests, only_a_close_word_is_suggested);
    Suite *suite = suite_create("pool settings");
    suite_add_tcase(suite, tests);
    return suite;
}
