#include "daemon/base/escape.h"
#include "tests/unit/suite.h"

static const char *const cases[][2] = {
    {"a\n\t\r\033[2J\177", "a\\n\\t\\r\\u001b[2J\\u007f"},
    {"\xc2\x9b\xe2\x80\xa8", "\\u009b\\u2028"},
    {"\xff-\x9b-\xe2\x80", "\\xff-\\x9b-\\xe2\\x80"},
    {"größe\u00a0\u3000\u200d\\", "größe\u00a0\u3000\u200d\\"},
};

START_TEST(only_what_could_steer_a_terminal_is_escaped) {
    AUTO_BUFFER struct buffer out = {0};
    escape_add(&out, slice_of(cases[_i][0]));
    ck_assert_str_eq(buffer_text(&out), cases[_i][1]);
}

static bool is_not_a(uint32_t character) {
    return character != 'a';
}

START_TEST(a_caller_may_choose_the_characters) {
    AUTO_BUFFER struct buffer out = {0};
    escape_add_where(&out, (struct slice){"a\0b\U0001f600", 7}, is_not_a);
    ck_assert_str_eq(buffer_text(&out), "a\\u0000\\u0062\\U0001f600");
}

Suite *test_suite(void) {
    TCase *tests = tcase_create("escape");
    tcase_add_loop_test(tests, only_what_could_steer_a_terminal_is_escaped, 0, ARRAY_SIZE(cases));
    tcase_add_test(tests, a_caller_may_choose_the_characters);
    Suite *suite = suite_create("escape");
    suite_add_tcase(suite, tests);
    return suite;
}
