#include "daemon/base/clock.h"
#include "daemon/jobs/lookout.h"
#include "tests/unit/suite.h"

enum {
    QUICK_US = 10
};

/* A start that a slow test run cannot overtake. */
static int64_t in_an_hour(void) {
    return clock_monotonic() + 3600 * SECOND;
}

START_TEST(an_idle_loop_sleeps) {
    ck_assert(!lookout_keeps_awake(&(struct lookout){0}));
}

START_TEST(quick_work_keeps_the_loop_awake_until_it_is_done) {
    struct lookout lookout = {0};
    lookout_expect(&lookout, _i, in_an_hour(), QUICK_US);
    struct lookout done = lookout, other_done = lookout;
    lookout_forget(&done, _i);
    lookout_forget(&other_done, (_i + 1) % LOOKOUT_SUBJECTS);
    ck_assert(lookout_keeps_awake(&lookout));
    ck_assert(lookout_keeps_awake(&other_done));
    ck_assert(!lookout_keeps_awake(&done));
}

START_TEST(slow_work_is_slept_through) {
    struct lookout lookout = {0};
    lookout_expect(&lookout, _i, in_an_hour(), QUICK_US);
    lookout_expect(&lookout, _i, in_an_hour(), MILLISECOND);
    ck_assert(!lookout_keeps_awake(&lookout));
}

START_TEST(quick_work_that_hangs_is_given_up_within_a_millisecond) {
    struct lookout lookout = {0};
    lookout_expect(&lookout, _i, clock_monotonic() - MILLISECOND, QUICK_US);
    ck_assert(!lookout_keeps_awake(&lookout));
}

START_TEST(a_resting_lookout_sleeps) {
    struct lookout lookout = {.resting_until = in_an_hour()};
    lookout_expect(&lookout, _i, in_an_hour(), QUICK_US);
    ck_assert(!lookout_keeps_awake(&lookout));
}

Suite *test_suite(void) {
    TCase *tests = tcase_create("lookout");
    tcase_add_test(tests, an_idle_loop_sleeps);
    tcase_add_loop_test(tests, quick_work_keeps_the_loop_awake_until_it_is_done, 0,
                        LOOKOUT_SUBJECTS);
    tcase_add_loop_test(tests, slow_work_is_slept_through, 0, LOOKOUT_SUBJECTS);
    tcase_add_loop_test(tests, quick_work_that_hangs_is_given_up_within_a_millisecond, 0,
                        LOOKOUT_SUBJECTS);
    tcase_add_loop_test(tests, a_resting_lookout_sleeps, 0, LOOKOUT_SUBJECTS);
    Suite *suite = suite_create("lookout");
    suite_add_tcase(suite, tests);
    return suite;
}
