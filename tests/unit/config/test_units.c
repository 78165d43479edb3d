#include "config/units.h"
#include "daemon/base/clock.h"
#include "tests/unit/suite.h"

static const struct {
    const char *text;
    int64_t value;
    const char *printed;
} durations[] =
    {
        {"0", 0, "0s"},
        {"250ms", 250 * MILLISECOND, "250ms"},
        {" 60 s ", 60 * SECOND, "1m"},
        {"1.5h", 5400 * SECOND, "1h30m"},
        {"1h 30m", 5400 * SECOND, "1h30m"},
        {"1.1s", 1100000, "1s100ms"},
        {".5S", 500000, "500ms"},
        {"2 Days", 172800 * SECOND, "2d"},
        {"2w", 14 * 86400 * SECOND, "14d"},
        {"7µs", 7, "7us"},
        {"0.33333333333333333333333333s", 333333, "333ms333us"},
},
  sizes[] = {
      {"0", 0, "0B"},
      {"1000B", 1000, "1000B"},
      {"64MiB", 64 << 20, "64MiB"},
      {"64M", 64 << 20, "64MiB"},
      {"64 mi", 64 << 20, "64MiB"},
      {"1.5G", 1536 << 20, "1536MiB"},
      {"2MB", 2000000, "2000000B"},
      {"3TiB", INT64_C(3) << 40, "3TiB"},
};

static const struct {
    bool (*parse)(const char *, int64_t *, struct buffer *);
    const char *text, *cause;
} refusals[] = {
    {units_parse_duration, "30", "needs a unit"},
    {units_parse_duration, "1h30", "needs a unit"},
    {units_parse_duration, "", "not understood"},
    {units_parse_duration, "s", "not understood"},
    {units_parse_duration, "1,5h", "not understood"},
    {units_parse_duration, "1.2.3s", "not understood"},
    {units_parse_duration, "1 000s", "not understood"},
    {units_parse_duration, "-1s", "negative"},
    {units_parse_duration, "1M", "unknown unit"},
    {units_parse_duration, "1e3s", "unknown unit"},
    {units_parse_duration, "1\033s", "\\u001b"},
    {units_parse_duration, "0.0001ms", "too small"},
    {units_parse_duration, "99999999999d", "too large"},
    {units_parse_duration, "999999999999999999999999999999999999999999us", "too large"},
    {units_parse_size, "512", "needs a unit"},
    {units_parse_size, "1G512M", "not understood"},
    {units_parse_size, "5s", "unknown unit"},
    {units_parse_size, "0.5B", "too small"},
    {units_parse_size, "8388608T", "too large"},
};

START_TEST(durations_are_read_and_printed) {
    AUTO_BUFFER struct buffer text = {0};
    int64_t value;
    ck_assert(units_parse_duration(durations[_i].text, &value, &text));
    ck_assert_int_eq(value, durations[_i].value);
    units_format_duration(value, &text);
    ck_assert_str_eq(buffer_text(&text), durations[_i].printed);
}

START_TEST(sizes_are_read_and_printed) {
    AUTO_BUFFER struct buffer text = {0};
    int64_t value;
    ck_assert(units_parse_size(sizes[_i].text, &value, &text));
    ck_assert_int_eq(value, sizes[_i].value);
    units_format_size(value, &text);
    ck_assert_str_eq(buffer_text(&text), sizes[_i].printed);
}

START_TEST(a_refusal_names_the_cause_and_leaves_the_value) {
    AUTO_BUFFER struct buffer error = {0};
    int64_t value = 42;
    ck_assert(!refusals[_i].parse(refusals[_i].text, &value, &error));
    ck_assert_int_eq(value, 42);
    ck_assert_msg(strstr(buffer_text(&error), refusals[_i].cause), "%s", error.data);
}

Suite *test_suite(void) {
    TCase *tests = tcase_create("units");
    tcase_add_loop_test(tests, durations_are_read_and_printed, 0, ARRAY_SIZE(durations));
    tcase_add_loop_test(tests, sizes_are_read_and_printed, 0, ARRAY_SIZE(sizes));
    tcase_add_loop_test(tests, a_refusal_names_the_cause_and_leaves_the_value, 0,
                        ARRAY_SIZE(refusals));
    Suite *suite = suite_create("units");
    suite_add_tcase(suite, tests);
    return suite;
}
