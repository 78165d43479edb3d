#include "daemon/runner/arguments.h"
#include "proto/json_read.h"
#include "tests/unit/config/load.h"

/* In the tables, ' stands for ". */
#define COMMAND(param) "command: [x, $p], params: {p: " param "}"
#define SHELL(param) "shell: x, params: {p: " param "}"
#define RESIDENT(param) "resident: [x], params: {p: " param "}"

static const struct {
    const char *task, *args, *result;
} accepted[] =
    {
        {"command: [x]", "null", "{}"},
        {"resident: [x]", "null", "{}"},
        {"resident: [x]", "{'B': [0.1, {}], 'a': '1'}", "{'B':[0.1,{}],'a':'1'}"},
        {"shell: x, params: {b: int, a: {default: 5}}", "{'a': null, 'b': 1}", "{'b':1,'a':'5'}"},
        {COMMAND("string"), "{'p': '$(x); `y`'}", "{'p':'$(x); `y`'}"},
        {COMMAND("string"), "{'p': {'base64': 'aGk='}}", "{'p':'hi'}"},
        {COMMAND("string"), "{'p': {'base64': '/w=='}}", "{'p':{'base64':'/w=='}}"},
        {COMMAND("string"), "{'p': {'base64': ''}}", "{'p':''}"},
        {RESIDENT("string"), "{'p': '\\u0000'}", "{'p':{'base64':'AA=='}}"},
        {COMMAND("{min: 2, max: 2}"), "{'p': 'äö'}", "{'p':'äö'}"},
        {COMMAND("{allow_dash: true}"), "{'p': '-rf'}", "{'p':'-rf'}"},
        {COMMAND("{choices: [-a, -b]}"), "{'p': '-b'}", "{'p':'-b'}"},
        {"command: [x, --, $p], params: {p: string}", "{'p': '-rf'}", "{'p':'-rf'}"},
        {SHELL("string"), "{'p': '-rf'}", "{'p':'-rf'}"},
        {COMMAND("path"), "{'p': '-rf'}", "{'p':'/cwd/-rf'}"},
        {COMMAND("path"), "{'p': './../.a'}", "{'p':'/cwd/../.a'}"},
        {COMMAND("path"), "{'p': '.'}", "{'p':'/cwd'}"},
        {COMMAND("path"), "{'p': {'base64': '/w=='}}", "{'p':{'base64':'L2N3ZC//'}}"},
        {COMMAND("{type: path, default: d}"), "{}", "{'p':'" FOLDER "/d'}"},
        {COMMAND("{type: path, pattern: '/cwd/.*'}"), "{'p': '..a'}", "{'p':'/cwd/..a'}"},
        {COMMAND("int"), "{'p': ' -007\\r'}", "{'p':-7}"},
        {COMMAND("int"), "{'p': 3.0}", "{'p':3}"},
        {COMMAND("int"), "{'p': '9223372036854775807'}", "{'p':9223372036854775807}"},
        {COMMAND("number"), "{'p': '0.1'}", "{'p':0.1}"},
        {COMMAND("number"), "{'p': '3'}", "{'p':3}"},
        {COMMAND("{type: number, choices: [1000]}"), "{'p': '1e3'}", "{'p':1000.0}"},
        {COMMAND("bool"), "{'p': 'Yes'}", "{'p':true}"},
        {COMMAND("bool"), "{'p': '0'}", "{'p':false}"},
        {COMMAND("list"), "{'p': 'a b,c'}", "{'p':['a b,c']}"},
        {COMMAND("list"), "{'p': '[\\'a\\', \\'b\\']'}", "{'p':['a','b']}"},
        {COMMAND("list"), "{'p': '[1]'}", "{'p':['[1]']}"},
        {COMMAND("list"), "{'p': ['[]']}", "{'p':['[]']}"},
        {COMMAND("list"), "{'p': {'base64': '/w=='}}", "{'p':[{'base64':'/w=='}]}"},
        {COMMAND("{type: list, default: []}"), "{}", "{'p':[]}"},
        {"command: $p, params: {p: {type: list, allow_dash: true}}", "{'p': ['ls', '-l']}",
         "{'p':['ls','-l']}"},
        {COMMAND("json"), "{'p': '{\\'a\\': 1}'}", "{'p':{'a':1}}"},
        {COMMAND("json"), "{'p': '42'}", "{'p':42}"},
        {COMMAND("json"), "{'p': 'hello'}", "{'p':'hello'}"},
        {COMMAND("json"), "{'p': '\\'hello\\''}", "{'p':'hello'}"},
        {COMMAND("json"), "{'p': '\\'42\\''}", "{'p':'\\'42\\''}"},
        {COMMAND("{type: json, default: 1}"), "{'p': null}", "{'p':null}"},
},
  refused[] = {
      {"resident: [x]", "[1]", "must be an object"},
      {"command: [x]", "{'a': 1}", "takes no arguments"},
      {"shell: x, params: {file: path}", "{'fiel': 'a'}", "did you mean file?"},
      {COMMAND("string"), "{'\\u001b[2J': 1}", "argument '\\u001b[2J': "},
      {COMMAND("string"), "{}", "argument 'p': missing"},
      {COMMAND("string"), "{'p': 5}", "expected a string, not 5"},
      {COMMAND("string"), "{'p': {'base64': '!'}}", "expected a string"},
      {COMMAND("string"), "{'p': '-rf'}", "allow_dash"},
      {"command: [x, $p, --], params: {p: string}", "{'p': '-'}", "allow_dash"},
      {COMMAND("list"), "{'p': ['a', '-b']}", "allow_dash"},
      {COMMAND("string"), "{'p': 'a\\u0000b'}", "NUL"},
      {SHELL("list"), "{'p': ['a', '\\u0000']}", "NUL"},
      {COMMAND("{pattern: '[0-9]+'}"), "{'p': '1\\n2'}",
       "'1\\n2' does not match the pattern [0-9]+"},
      {COMMAND("{choices: [ab, c]}"), "{'p': 'a'}", "not one of 'ab', 'c'"},
      {COMMAND("{max: 1}"), "{'p': 'ab'}", "length must be at most 1"},
      {COMMAND("path"), "{'p': ''}", "not a path"},
      {RESIDENT("path"), "{'p': 'a\\u0000'}", "not a path"},
      {COMMAND("{type: path, pattern: '/cwd/.*'}"), "{'p': '../etc'}", "`..`"},
      {COMMAND("int"), "{'p': '1.5'}", "whole number"},
      {COMMAND("int"), "{'p': 1e30}", "whole number"},
      {COMMAND("int"), "{'p': '9223372036854775808'}", "64 bits"},
      {COMMAND("int"), "{'p': '1\\u00002'}", "whole number"},
      {COMMAND("int"), "{'p': true}", "not true"},
      {COMMAND("{type: int, max: 9007199254740992}"), "{'p': 9007199254740993}", "at most"},
      {COMMAND("{type: int, choices: [1, 2]}"), "{'p': 3}", "one of 1, 2"},
      {COMMAND("number"), "{'p': '1,5'}", "expected a number"},
      {COMMAND("number"), "{'p': 'nan'}", "expected a number"},
      {COMMAND("number"), "{'p': '0x10'}", "expected a number"},
      {COMMAND("number"), "{'p': '1e999'}", "expected a number"},
      {COMMAND("{type: number, min: 0.5}"), "{'p': 0.25}", "at least 0.5"},
      {COMMAND("bool"), "{'p': 'maybe'}", "true or false"},
      {COMMAND("list"), "{'p': [['a']]}", "not an array"},
      {COMMAND("{type: list, min: 2}"), "{'p': 'a'}", "items must be at least 2"},
      {"command: [$p], params: {p: list}", "{'p': []}", "names the program"},
      {COMMAND("json"), "{'p': '{a: 1}'}", "not valid JSON"},
};

static char *with_double_quotes(const char *text) {
    char *copy = xstrdup(text);
    for (char *at = copy; (at = strchr(at, '\''));)
        *at = '"';
    return copy;
}

static struct config *load_task(const char *settings) {
    AUTO_FREE char *text = xasprintf("tasks: {t: {%s}}", settings);
    return load(text);
}

/* Appends the result or the error to `out`. */
static bool check(const char *task, const char *args, const char *cwd, struct buffer *out) {
    AUTO_CONFIG struct config *config = load_task(task);
    AUTO_BUFFER struct buffer error = {0};
    AUTO_FREE char *text = with_double_quotes(args);
    json_error_t problem;
    json_auto_t *json = json_read(slice_of(text), &problem, NULL);
    ck_assert_msg(json, "%s", problem.text);
    bool ok = arguments_check(config->tasks, json, slice_of(cwd), out, &error);
    ck_assert(ok ? error.size == 0 : out->size == 0);
    buffer_add(out, error.data, error.size);
    return ok;
}

START_TEST(accepted_args_are_converted_and_then_stay_the_same) {
    AUTO_BUFFER struct buffer first = {0}, second = {0};
    AUTO_FREE char *expected = with_double_quotes(accepted[_i].result);
    check(accepted[_i].task, accepted[_i].args, "/cwd", &first);
    ck_assert_str_eq(buffer_text(&first), expected);
    check(accepted[_i].task, expected, "/elsewhere", &second);
    ck_assert_str_eq(buffer_text(&second), expected);
}

START_TEST(a_refusal_names_the_cause) {
    AUTO_BUFFER struct buffer error = {0};
    AUTO_FREE char *expected = with_double_quotes(refused[_i].result);
    ck_assert(!check(refused[_i].task, refused[_i].args, "/cwd", &error));
    assert_holds(&error, expected);
}

START_TEST(without_a_cwd_a_path_stays_relative) {
    AUTO_BUFFER struct buffer out = {0}, error = {0};
    ck_assert(check(COMMAND("path"), "{'p': 'a'}", NULL, &out));
    ck_assert_str_eq(buffer_text(&out), "{\"p\":\"a\"}");
    ck_assert(!check(COMMAND("path"), "{'p': '-a'}", NULL, &error));
}

static bool takes_string_of(const char *task, int size) {
    AUTO_BUFFER struct buffer out = {0};
    AUTO_FREE char *args = xasprintf("{'p': '%0*d'}", size, 0);
    bool ok = check(task, args, NULL, &out);
    if (!ok)
        assert_holds(&out, "stdin");
    return ok;
}

START_TEST(a_word_or_variable_stays_below_what_exec_takes) {
    ck_assert(takes_string_of(COMMAND("string"), 131071));
    ck_assert(!takes_string_of(COMMAND("string"), 131072));
    ck_assert(takes_string_of(SHELL("string"), 131069));
    ck_assert(!takes_string_of(SHELL("string"), 131070));
    ck_assert(takes_string_of(RESIDENT("string"), 1000000));
}

START_TEST(so_does_their_total) {
    AUTO_BUFFER struct buffer args = {0}, out = {0}, error = {0};
    buffer_add_text(&args, "{'p': [''");
    for (long size = 0; size < sysconf(_SC_ARG_MAX); size += 1000)
        buffer_printf(&args, ",'%01000d'", 0);
    buffer_add_text(&args, "]}");
    ck_assert(check(RESIDENT("list"), buffer_text(&args), NULL, &out));
    ck_assert(!check(COMMAND("list"), buffer_text(&args), NULL, &error));
    assert_holds(&error, "too long together");
}

START_TEST(json_in_a_string_cannot_get_around_the_depth_limit) {
    AUTO_BUFFER struct buffer args = {0}, error = {0};
    buffer_add_text(&args, "{'p': '");
    for (int i = 0; i < 128; i++)
        buffer_add_char(&args, "[]"[i / 64]);
    buffer_add_text(&args, "'}");
    ck_assert(!check(RESIDENT("json"), buffer_text(&args), NULL, &error));
    assert_holds(&error, "nesting");
}

START_TEST(params_are_described_in_order) {
    AUTO_CONFIG struct config *config =
        load_task("shell: x, params: {b: path, a: {description: A, pattern: x+, choices: [x],"
                  " default: x, min: 1, max: 2}}");
    AUTO_FREE char *expected = with_double_quotes(
        "{'b':{'type':'path','required':true},'a':{'type':'string','required':false,"
        "'description':'A','default':'x','choices':['x'],'pattern':'x+','min':1,'max':2}}");
    AUTO_BUFFER struct buffer out = {0};
    arguments_describe(config->tasks, &out);
    ck_assert_str_eq(buffer_text(&out), expected);
}

Suite *test_suite(void) {
    TCase *tests = tcase_create("arguments");
    tcase_add_loop_test(tests, accepted_args_are_converted_and_then_stay_the_same, 0,
                        ARRAY_SIZE(accepted));
    tcase_add_loop_test(tests, a_refusal_names_the_cause, 0, ARRAY_SIZE(refused));
    tcase_add_test(tests, without_a_cwd_a_path_stays_relative);
    tcase_add_test(tests, a_word_or_variable_stays_below_what_exec_takes);
    tcase_add_test(tests, so_does_their_total);
    tcase_add_test(tests, json_in_a_string_cannot_get_around_the_depth_limit);
    tcase_add_test(tests, params_are_described_in_order);
    Suite *suite = suite_create("arguments");
    suite_add_tcase(suite, tests);
    return suite;
}
