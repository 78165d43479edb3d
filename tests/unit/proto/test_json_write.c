#include "daemon/base/clock.h"
#include "proto/json_read.h"
#include "proto/json_write.h"
#include "tests/unit/suite.h"

#include <float.h>

static const struct {
    const char *text, *json;
} texts[] = {
    {"", "\"\""},
    {"a\"b\\c/", "\"a\\\"b\\\\c/\""},
    {"\n\t\r\033\177", "\"\\n\\t\\u000d\\u001b\\u007f\""},
    {"\xc2\x9b", "\"\\u009b\""},
    {"é€😀", "\"é€😀\""},
    {"a\xc3", "\"a\ufffd\""},
    {"\xc3\"", "\"\ufffd\\\"\""},
    {"\xe2\x82 b", "\"\ufffd b\""},
};

START_TEST(text_is_escaped_and_made_valid) {
    AUTO_BUFFER struct buffer out = {0};
    json_write_text(&out, slice_of(texts[_i].text));
    ck_assert_str_eq(buffer_text(&out), texts[_i].json);
}

START_TEST(any_bytes_read_back_exactly_and_as_text_are_valid) {
    unsigned seed = 1;
    for (int round = 0; round < 5000; round++) {
        AUTO_BUFFER struct buffer exact = {0}, text = {0}, back = {0};
        char bytes[12];
        struct slice given = {bytes, round % sizeof bytes};
        for (size_t i = 0; i < given.size; i++)
            bytes[i] = (char)(rand_r(&seed) % (round % 3 ? 256 : 128));
        json_write_bytes(&exact, given);
        json_write_text(&text, given);
        json_error_t error;
        json_auto_t *value = json_read(buffer_slice(&exact), &error, NULL);
        json_auto_t *string = json_read(buffer_slice(&text), &error, NULL);
        if (!json_is_string(string) || !json_read_bytes(value, &back) || back.size != given.size ||
            memcmp(buffer_text(&back), bytes, given.size) != 0)
            ck_abort_msg("round %d: %s", round, buffer_text(&exact));
    }
}

static const struct {
    double value;
    const char *json;
} reals[] = {
    {0.1, "0.1"},
    {3, "3.0"},
    {-0.0, "-0.0"},
    {1e21, "1e+21"},
    {0.1 + 0.2, "0.30000000000000004"},
    {-DBL_MAX, "-1.7976931348623157e+308"},
};

START_TEST(reals_are_short_and_exact) {
    AUTO_BUFFER struct buffer out = {0};
    json_write_real(&out, reals[_i].value);
    ck_assert_str_eq(buffer_text(&out), reals[_i].json);
}

START_TEST(a_tree_is_written_compactly_in_order) {
    const char *text =
        "{\"b\":[[],{},[1,[2]],\"[\",null],\"a\\\"\":true,\"\":false,\"n\":\"\\u0000\"}";
    json_auto_t *value = json_loads(text, JSON_ALLOW_NUL, NULL);
    AUTO_BUFFER struct buffer out = {0};
    json_write_value(&out, value);
    ck_assert_str_eq(buffer_text(&out), text);
}

START_TEST(members_get_commas_and_absent_ones_are_left_out) {
    AUTO_BUFFER struct buffer out = {0};
    buffer_add_char(&out, '{');
    json_member_text(&out, "no_text", NULL);
    json_member_text(&out, "text", "{");
    json_member_int(&out, "int", 0);
    json_member_bool(&out, "bool", false);
    json_member_raw(&out, "no_raw", (struct slice){0});
    json_member_raw(&out, "raw", slice_of("[]"));
    json_member_time(&out, "no_time", 0);
    ck_assert_str_eq(buffer_text(&out), "{\"text\":\"{\",\"int\":0,\"bool\":false,\"raw\":[]");
}

START_TEST(times_are_utc_to_the_millisecond) {
    AUTO_BUFFER struct buffer out = {0};
    json_write_time(&out, 1709251199 * SECOND + 7999);
    json_write_time(&out, 1709251199 * SECOND + 999999);
    json_write_time(&out, 1709251200 * SECOND);
    ck_assert_str_eq(buffer_text(&out), "\"2024-02-29T23:59:59.007Z\"\"2024-02-29T23:59:59.999Z\""
                                        "\"2024-03-01T00:00:00.000Z\"");
}

Suite *test_suite(void) {
    TCase *tests = tcase_create("json_write");
    tcase_add_loop_test(tests, text_is_escaped_and_made_valid, 0, ARRAY_SIZE(texts));
    tcase_add_test(tests, any_bytes_read_back_exactly_and_as_text_are_valid);
    tcase_add_loop_test(tests, reals_are_short_and_exact, 0, ARRAY_SIZE(reals));
    tcase_add_test(tests, a_tree_is_written_compactly_in_order);
    tcase_add_test(tests, members_get_commas_and_absent_ones_are_left_out);
    tcase_add_test(tests, times_are_utc_to_the_millisecond);
    Suite *suite = suite_create("json_write");
    suite_add_tcase(suite, tests);
    return suite;
}
