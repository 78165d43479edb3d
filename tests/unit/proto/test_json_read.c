#include "daemon/base/clock.h"
#include "proto/json_read.h"
#include "proto/limits.h"
#include "tests/unit/suite.h"

enum verdict {
    PARSED,
    MALFORMED,
    TOO_LARGE
};

static enum verdict verdict_of(struct slice text) {
    json_error_t error;
    bool too_large;
    json_auto_t *value = json_read(text, &error, &too_large);
    ck_assert(value || error.text[0]);
    return value ? PARSED : too_large ? TOO_LARGE : MALFORMED;
}

/* before, `count` times `open`, middle, `count` times `close`, after */
static enum verdict verdict_of_repeats(const char *const parts[5], int count) {
    AUTO_BUFFER struct buffer text = {0};
    for (int part = 0; part < 5; part++)
        for (int i = 0; i < (part % 2 ? count : 1); i++)
            buffer_add_text(&text, parts[part]);
    return verdict_of(buffer_slice(&text));
}

START_TEST(any_value_is_read_and_ambiguity_is_refused) {
    ck_assert_int_eq(verdict_of(slice_of("\"\\u0000\"")), PARSED);
    ck_assert_int_eq(verdict_of(slice_of("{\"a\": 1, \"a\": 2}")), MALFORMED);
    ck_assert_int_eq(verdict_of(slice_of("1 2")), MALFORMED);
    ck_assert_int_eq(verdict_of(slice_of("\"\xff\"")), MALFORMED);
    ck_assert_int_eq(verdict_of((struct slice){0}), MALFORMED);
}

START_TEST(depth_is_limited) {
    const char *const arrays[] = {"", "[", "", "]", ""};
    const char *const objects[] = {"", "{\"a\":", "1", "}", ""};
    ck_assert_int_eq(verdict_of_repeats(arrays, LIMIT_JSON_DEPTH), PARSED);
    ck_assert_int_eq(verdict_of_repeats(arrays, LIMIT_JSON_DEPTH + 1), TOO_LARGE);
    ck_assert_int_eq(verdict_of_repeats(objects, LIMIT_JSON_DEPTH), PARSED);
    ck_assert_int_eq(verdict_of_repeats(objects, LIMIT_JSON_DEPTH + 1), TOO_LARGE);
}

START_TEST(the_number_of_values_is_limited) {
    const char *const items[] = {"[null", ",null", "", "", "]"};
    ck_assert_int_eq(verdict_of_repeats(items, LIMIT_JSON_VALUES - 1), PARSED);
    ck_assert_int_eq(verdict_of_repeats(items, LIMIT_JSON_VALUES), TOO_LARGE);
}

START_TEST(strings_neither_count_as_structure_nor_hide_it) {
    ck_assert_int_eq(verdict_of_repeats((const char *[]){"\"\\\"", "[", "", "", "\""}, 999),
                     PARSED);
    ck_assert_int_eq(verdict_of_repeats((const char *[]){"[\"\\\\\",", "[", "", "]", "]"}, 999),
                     TOO_LARGE);
    ck_assert_int_eq(verdict_of_repeats((const char *[]){"\"", "a", "", "", "\\"}, 999), MALFORMED);
}

static const struct {
    const char *json, *bytes;
} byte_strings[] = {
    {"\"text\"", "text"},
    {"{\"base64\": \"/w==\"}", "\xff"},
    {"{\"base64\": \"\"}", ""},
    {"{\"base64\": \"/w\"}", NULL},
    {"{\"base64\": \"!!!!\"}", NULL},
    {"{\"base64\": \"YQ==\\u0000x\"}", NULL},
    {"{\"base64\": \"YQ==\", \"more\": 1}", NULL},
    {"{\"base64\": 1}", NULL},
    {"1", NULL},
};

START_TEST(bytes_are_a_string_or_base64) {
    AUTO_BUFFER struct buffer out = {0};
    json_error_t error;
    json_auto_t *value = json_read(slice_of(byte_strings[_i].json), &error, NULL);
    ck_assert_ptr_nonnull(value);
    ck_assert_pstr_eq(json_read_bytes(value, &out) ? buffer_text(&out) : NULL,
                      byte_strings[_i].bytes);
}

#define LEAP_DAY (1709164800 * SECOND)

static const struct {
    const char *text;
    int64_t time; /* 0: refused */
} times[] = {
    {"2024-02-29T00:00:00Z", LEAP_DAY},
    {"2024-02-29t00:00:00.25z", LEAP_DAY + 250 * MILLISECOND},
    {"2024-02-29 05:30:00+05:30", LEAP_DAY},
    {"2024-02-28T19:00:00.000001999-05:00", LEAP_DAY + 1},
    {"2023-02-29T00:00:00Z", 0},
    {"2024-02-29T24:00:00Z", 0},
    {"2024-02-29T00:00:00", 0},
    {"2024-02-29T00:00:00Zx", 0},
    {"2024-02-29", 0},
    {"1969-12-31T23:59:59Z", 0},
    {"", 0},
};

START_TEST(times_are_rfc_3339_with_a_zone) {
    int64_t time = 0;
    ck_assert_int_eq(json_read_time(times[_i].text, &time), times[_i].time != 0);
    ck_assert_int_eq(time, times[_i].time);
}

Suite *test_suite(void) {
    TCase *tests = tcase_create("json_read");
    tcase_add_test(tests, any_value_is_read_and_ambiguity_is_refused);
    tcase_add_test(tests, depth_is_limited);
    tcase_add_test(tests, the_number_of_values_is_limited);
    tcase_add_test(tests, strings_neither_count_as_structure_nor_hide_it);
    tcase_add_loop_test(tests, bytes_are_a_string_or_base64, 0, ARRAY_SIZE(byte_strings));
    tcase_add_loop_test(tests, times_are_rfc_3339_with_a_zone, 0, ARRAY_SIZE(times));
    Suite *suite = suite_create("json_read");
    suite_add_tcase(suite, tests);
    return suite;
}
