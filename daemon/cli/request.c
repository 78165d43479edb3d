#include "daemon/cli/request.h"

#include "daemon/base/clock.h"
#include "daemon/cli/job_input.h"
#include "daemon/cli/session.h"
#include "daemon/cli/values.h"

#include <limits.h>
#include <unistd.h>

static const char *json_args, *use_stdin, *no_stdin, *stdin_file, *label, *priority, *delay, *at,
    *key;
static json_t *after;

static void add_dependencies(const char *ids) {
    AUTO_FREE char *copy = xstrdup(ids);
    char *rest, *id = strtok_r(copy, ", \n", &rest);
    /* An empty $id means that the earlier submit failed, so this job must not run unguarded. */
    if (!id)
        cli_fail_usage("--after needs a job id");
    after = after ?: json_array();
    for (; id; id = strtok_r(NULL, ", \n", &rest))
        json_array_append_new(after, json_integer(value_job_id(id)));
}

const struct cli_option request_options[] = {
    {"args", 0, "JSON", "the arguments as a JSON object", .value = &json_args},
    {"stdin", 'i', .help = "give the job this program's standard input", .value = &use_stdin},
    {"no-stdin", 'n', .help = "leave standard input alone", .value = &no_stdin},
    {"stdin-file", 0, "FILE", "give the job this file as its input", .value = &stdin_file},
    {"label", 'l', "TEXT", "free text to find the job by", .value = &label},
    {"priority", 'p', "N", "higher starts first; default 0", .value = &priority},
    {"delay", 'd', "DURATION", "start no sooner than this from now: 90s, 1h30m", .value = &delay},
    {"at", 0, "TIME", "or than this: 18:30, '2030-01-31 18:30', RFC 3339", .value = &at},
    {"key", 'k', "TEXT", "sent again with this key, it is the same job", .value = &key},
    {"after", 'a', "ID,...", "start once these jobs have succeeded", .each = add_dependencies},
    {0},
};

static json_t *bytes_of(const char *text) {
    return jobpool_encode_bytes(text, strlen(text));
}

/* A name that is given again makes a list. */
static void add_argument(json_t *args, const char *word) {
    const char *equals = strchr(word, '=');
    if (!equals || equals == word)
        cli_fail_usage("'%s' is not name=value; words for a list param go after --", word);
    bool typed = equals[-1] == ':';
    AUTO_FREE char *name = xmemdup(word, equals - word - typed);
    json_t *value = typed ? value_json(name, equals + 1) : bytes_of(equals + 1);
    json_t *earlier = json_object_get(args, name);
    if (json_is_array(earlier))
        json_array_append_new(earlier, value);
    else if (json_object_set_new(args, name, earlier ? json_pack("[Oo]", earlier, value) : value))
        cli_fail_usage("the name '%s' is not UTF-8", name);
}

static void add_list(json_t *args, const char *task, const char *each, char **words, int count) {
    AUTO_JSON json_t *reply = cli_call("tasks", NULL);
    const json_t *definition = json_object_get(json_object_get(reply, "tasks"), task);
    if (!definition)
        return; /* the daemon says best whether it is unknown or forbidden */
    const char *name, *chosen = NULL;
    json_t *param;
    json_object_foreach (json_object_get(definition, "params"), name, param) {
        if (!has_text(param, "type", "list") || json_object_get(args, name) ||
            strcmp(name, each ?: "") == 0)
            continue;
        if (chosen)
            cli_fail_usage("the words after -- could fill %s or %s; give one of them as name=value",
                           chosen, name);
        chosen = name;
    }
    if (!chosen)
        cli_fail_usage("task %s has no list param left for the words after --", task);
    json_t *list = json_array();
    for (int i = 0; i < count; i++)
        json_array_append_new(list, bytes_of(words[i]));
    json_object_set_new(args, chosen, list);
}

static json_t *arguments(const struct cli_words *line, const char *each) {
    json_t *args = json_args ? value_json("--args", json_args) : json_object();
    if (!json_is_object(args))
        cli_fail_usage("--args must be a JSON object");
    int named = line->before_dashes < 0 ? line->count : line->before_dashes;
    for (int i = 1; i < named; i++)
        add_argument(args, line->words[i]);
    if (named < line->count)
        add_list(args, line->words[0], each, line->words + named, line->count - named);
    return args;
}

static void add_input(json_t *params, bool stdin_is_taken) {
    AUTO_BUFFER struct buffer input = {0};
    if (use_stdin && (no_stdin || stdin_file || stdin_is_taken))
        cli_fail_usage("--stdin cannot go with --no-stdin, --stdin-file or --each");
    if (stdin_file)
        job_input_read_file(stdin_file, &input);
    else if (use_stdin)
        job_input_read_stdin(&input);
    else if (!no_stdin && !stdin_is_taken)
        job_input_read_if_meant(&input);
    if (input.size)
        json_object_set_new(params, "stdin", jobpool_encode_bytes(input.data, input.size));
}

json_t *request_params(const struct cli_words *line, const char *each) {
    if (line->count == 0 || line->before_dashes == 0)
        cli_fail_usage("name a task");
    if (delay && at)
        cli_fail_usage("give --delay or --at, not both");
    json_t *params = json_object();
    value_set_text(params, "task", line->words[0]);
    value_set_text(params, "label", label);
    value_set_text(params, "key", key);
    if (priority)
        json_object_set_new(params, "priority",
                            json_integer(value_int("--priority", priority, INT32_MIN, INT32_MAX)));
    if (delay)
        json_object_set_new(params, "delay_ms",
                            json_integer(value_duration("--delay", delay) / MILLISECOND));
    if (at)
        json_object_set_new(params, "run_at", value_of_time(value_time("--at", at, 1)));
    if (after)
        json_object_set_new(params, "after", after);
    char cwd[PATH_MAX];
    if (getcwd(cwd, sizeof cwd))
        json_object_set_new(params, "cwd", bytes_of(cwd));
    json_object_set_new(params, "args", arguments(line, each));
    add_input(params, each != NULL);
    return params;
}
