#include "daemon/base/buffer.h"
#include "tests/unit/suite.h"

START_TEST(a_zeroed_buffer_is_empty_text) {
    AUTO_BUFFER struct buffer buffer = {0};
    buffer_add(&buffer, NULL, 0);
    buffer_drop_front(&buffer, 0);
    ck_assert_str_eq(buffer_text(&buffer), "");
    ck_assert_int_eq(buffer.size, 0);
}

START_TEST(growing_keeps_the_contents_and_is_geometric) {
    AUTO_BUFFER struct buffer buffer = {0};
    int growths = 0;
    for (int i = 0; i < 100000; i++) {
        size_t before = buffer.capacity;
        buffer_add_char(&buffer, (char)i);
        growths += buffer.capacity != before;
    }
    ck_assert_int_lt(growths, 20);
    for (int i = 0; i < 100000; i += 997)
        ck_assert_int_eq(buffer.data[i], (char)i);
}

START_TEST(printf_appends_text_of_any_length) {
    for (int width = 1; width < 300; width++) {
        AUTO_BUFFER struct buffer buffer = {0};
        AUTO_FREE char *expected = xasprintf("a%*d", width, 7);
        buffer_add_text(&buffer, "a");
        buffer_printf(&buffer, "%*d", width, 7);
        ck_assert_str_eq(buffer_text(&buffer), expected);
    }
}

START_TEST(integers_are_written_in_full) {
    AUTO_BUFFER struct buffer buffer = {0};
    const int64_t values[] = {0, -1, 10, INT64_MAX, INT64_MIN};
    for (size_t i = 0; i < ARRAY_SIZE(values); i++) {
        buffer_add_int(&buffer, values[i]);
        buffer_add_char(&buffer, ' ');
    }
    ck_assert_str_eq(buffer_text(&buffer), "0 -1 10 9223372036854775807 -9223372036854775808 ");
}

START_TEST(dropping_the_front_keeps_the_rest) {
    AUTO_BUFFER struct buffer buffer = {0};
    buffer_add_text(&buffer, "abcde");
    buffer_drop_front(&buffer, 2);
    ck_assert_str_eq(buffer_text(&buffer), "cde");
    buffer_drop_front(&buffer, 3);
    ck_assert_str_eq(buffer_text(&buffer), "");
}

START_TEST(a_freed_buffer_can_be_used_again) {
    AUTO_BUFFER struct buffer buffer = {0};
    buffer_add_text(&buffer, "a");
    buffer_free(&buffer);
    buffer_add_text(&buffer, "b");
    ck_assert_str_eq(buffer_text(&buffer), "b");
}

Suite *test_suite(void) {
    TCase *tests = tcase_create("buffer");
    tcase_add_test(tests, a_zeroed_buffer_is_empty_text);
    tcase_add_test(tests, growing_keeps_the_contents_and_is_geometric);
    tcase_add_test(tests, printf_appends_text_of_any_length);
    tcase_add_test(tests, integers_are_written_in_full);
    tcase_add_test(tests, dropping_the_front_keeps_the_rest);
    tcase_add_test(tests, a_freed_buffer_can_be_used_again);
    Suite *suite = suite_create("buffer");
    suite_add_tcase(suite, tests);
    return suite;
}
