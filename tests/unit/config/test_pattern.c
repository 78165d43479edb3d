#include "config/pattern.h"
#include "tests/unit/suite.h"

#include <regex.h>
#include <wctype.h>

static const struct {
    const char *pattern, *value;
    bool matches;
} cases[] = {
    {"^[0-9]{4}-[0-9]{2}$", "2026-01", true},
    {"^[0-9]{4}-[0-9]{2}$", "2026-01\n", false},
    {"^[0-9]+$", "x\n12", false},
    {"a|b", "ab", false},
    {"a|ab", "ab", true},
    {"", "", true},
    {"a.b", "a\nb", true},
    {".*\\.txt", "\xff\xfe.txt", true},
    {"[a-z]+", "a\xff", false},
    {"[^/]+", "a\xff", true},
    {".{3}", "äöü", true},
    {"[а-я]+é?", "да", true},
    {"[]a-]+", "]-a", true},
    {"[\\\\]", "\\", true},
    {"a{,2}", "aa", true},
    {"a{0}b", "b", true},
    {"(a*)*(|b)+", "aab", true},
};

static const struct {
    const char *pattern, *problem;
} refusals[] = {
    {"\\d+", "[0-9]"},
    {"(a)\\1", "no escapes"},
    {"a\\", "no escapes"},
    {"[\\w-]+", "escapes nothing"},
    {"*.txt", "nothing to repeat"},
    {"(?:a)", "nothing to repeat"},
    {"a+?", "nothing to repeat"},
    {"[:digit:]+", "two pairs"},
    {"[[:word:]]", "unknown class"},
    {"[z-a]", "backwards"},
    {"[a", "never closed"},
    {"(a", "never closed"},
    {"a)", "closes nothing"},
    {"a{2,1}", "{3,5}"},
    {"a{x}", "{3,5}"},
    {"(a{1000}){1000}", "too large"},
    {"(((((((((((((((((((((((((((((((((((((((((((((((((((((((((((((((((a", "too deeply"},
};

static bool matches(const char *text, struct slice value) {
    const char *problem;
    AUTO_FREE struct pattern *pattern = pattern_compile(text, &problem);
    if (!pattern)
        ck_abort_msg("%s: %s", text, problem);
    return pattern_matches(pattern, value);
}

START_TEST(the_whole_value_must_match) {
    ck_assert_int_eq(matches(cases[_i].pattern, slice_of(cases[_i].value)), cases[_i].matches);
}

START_TEST(a_nul_does_not_end_the_value) {
    ck_assert(!matches("a", (struct slice){"a\0b", 3}));
}

START_TEST(what_would_be_misread_is_refused) {
    const char *problem;
    ck_assert_ptr_null(pattern_compile(refusals[_i].pattern, &problem));
    ck_assert_msg(strstr(problem, refusals[_i].problem), "%s", problem);
}

START_TEST(classes_agree_with_libc) {
    static const char *const names[] = {"alnum", "alpha", "blank", "cntrl", "digit", "graph",
                                        "lower", "print", "punct", "space", "upper", "xdigit"};
    for (size_t i = 0; i < ARRAY_SIZE(names); i++) {
        AUTO_FREE char *text = xasprintf("[[:%s:]]", names[i]);
        for (int code = 0; code < 128; code++)
            if (matches(text, (struct slice){&(char){code}, 1}) !=
                !!iswctype(code, wctype(names[i])))
                ck_abort_msg("%s and character %d", text, code);
    }
}

static void add_random_pattern(struct buffer *out, int depth, unsigned *seed) {
    static const char *const atoms[] = {"a", "b", "c", ".", "[ab]", "[^a]", "[b-c]"};
    static const char *const repeats[] = {"",  "",    "",      "*",     "+",
                                          "?", "{2}", "{0,2}", "{1,3}", "{2,}"};
    for (int count = 1 + rand_r(seed) % 3; count--;) {
        if (depth && rand_r(seed) % 3 == 0) {
            buffer_add_char(out, '(');
            add_random_pattern(out, depth - 1, seed);
            buffer_add_char(out, ')');
        } else {
            buffer_add_text(out, atoms[rand_r(seed) % ARRAY_SIZE(atoms)]);
        }
        buffer_add_text(out, repeats[rand_r(seed) % ARRAY_SIZE(repeats)]);
        if (count && rand_r(seed) % 4 == 0)
            buffer_add_char(out, '|');
    }
}

START_TEST(random_patterns_agree_with_regexec) {
    unsigned seed = 1;
    int hits = 0;
    for (int round = 0; round < 1000; round++) {
        AUTO_BUFFER struct buffer text = {0};
        add_random_pattern(&text, 2, &seed);
        AUTO_FREE char *anchored = xasprintf("^(%s)$", buffer_text(&text));
        regex_t regex;
        ck_assert_int_eq(regcomp(&regex, anchored, REG_EXTENDED | REG_NOSUB), 0);
        for (int trial = 0; trial < 20; trial++) {
            char value[8] = "";
            for (int i = rand_r(&seed) % sizeof value; i--;)
                value[i] = "abc"[rand_r(&seed) % 3];
            bool expected = regexec(&regex, value, 0, NULL, 0) == 0;
            if (matches(text.data, slice_of(value)) != expected)
                ck_abort_msg("%s on '%s'", text.data, value);
            hits += expected;
        }
        regfree(&regex);
    }
    ck_assert_int_gt(hits, 2000);
}

/* Backtracking would never finish the first, and a DFA would need a state a character for the
 * second. */
START_TEST(long_values_are_decided) {
    AUTO_BUFFER struct buffer value = {0};
    unsigned seed = 1;
    while (value.size < 200000)
        buffer_add_char(&value, "a-"[rand_r(&seed) % 2]);
    ck_assert(!matches("((a|-)+)+b", buffer_slice(&value)));
    ck_assert_int_eq(matches(".*-.{20}", buffer_slice(&value)), value.data[value.size - 21] == '-');
}

Suite *test_suite(void) {
    TCase *tests = tcase_create("pattern");
    tcase_add_loop_test(tests, the_whole_value_must_match, 0, ARRAY_SIZE(cases));
    tcase_add_test(tests, a_nul_does_not_end_the_value);
    tcase_add_loop_test(tests, what_would_be_misread_is_refused, 0, ARRAY_SIZE(refusals));
    tcase_add_test(tests, classes_agree_with_libc);
    tcase_add_test(tests, random_patterns_agree_with_regexec);
    tcase_add_test(tests, long_values_are_decided);
    Suite *suite = suite_create("pattern");
    suite_add_tcase(suite, tests);
    return suite;
}
