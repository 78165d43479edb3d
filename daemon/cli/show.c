#include "daemon/base/clock.h"
#include "daemon/cli/commands.h"
#include "daemon/cli/job.h"
#include "daemon/cli/series.h"
#include "proto/json_read.h"

#include <pwd.h>

/* Prints and empties `value`, unless it is empty. */
static void print_field(const char *name, struct buffer *value, enum style style) {
    if (value->size == 0)
        return;
    printf("%-13s", name);
    text_print_styled(stdout, style, buffer_text(value));
    putchar('\n');
    value->size = 0;
}

static void print_member(const char *name, const json_t *object, const char *member) {
    AUTO_BUFFER struct buffer value = {0};
    text_add_value(&value, json_object_get(object, member));
    print_field(name, &value, STYLE_PLAIN);
}

static void print_lines(const char *name, const json_t *text) {
    AUTO_BUFFER struct buffer bytes = {0}, line = {0};
    json_read_bytes(text, &bytes);
    for (size_t at = 0; at < bytes.size; name = "") {
        const char *start = bytes.data + at, *end = memchr(start, '\n', bytes.size - at);
        size_t size = end ? (size_t)(end - start) : bytes.size - at;
        escape_add(&line, (struct slice){start, size});
        buffer_add_text(&line, size ? "" : " ");
        print_field(name, &line, STYLE_PLAIN);
        at += size + 1;
    }
}

static void print_times(const json_t *job) {
    static const char *const times[][2] = {{"submitted", "submitted_at"},
                                           {"not before", "run_at"},
                                           {"started", "started_at"},
                                           {"ended", "ended_at"}};
    AUTO_BUFFER struct buffer value = {0};
    for (size_t i = 0; i < ARRAY_SIZE(times); i++) {
        text_add_time(&value, get_text(job, times[i][1]), false);
        print_field(times[i][0], &value, STYLE_PLAIN);
    }
    if (job_run_time(job) >= 0)
        text_add_duration(&value, job_run_time(job));
    print_field("ran for", &value, STYLE_PLAIN);
}

static void print_failure(const json_t *failure, struct buffer *value, const char *name) {
    if (failure) {
        text_add_value(value, json_object_get(failure, "kind"));
        buffer_add_text(value, ": ");
        text_add_value(value, json_object_get(failure, "message"));
    }
    print_field(name, value, STYLE_PLAIN);
}

static void print_outcome(const json_t *job) {
    AUTO_BUFFER struct buffer value = {0};
    const json_t *failure = json_object_get(job, "failure");
    print_member("exit code", job, "exit_code");
    print_member("result", job, "result");
    if (get_int(job, "stdout_bytes") || get_int(job, "stderr_bytes"))
        buffer_printf(&value, "%lld bytes of stdout, %lld of stderr%s",
                      get_int(job, "stdout_bytes"), get_int(job, "stderr_bytes"),
                      get_bool(job, "output_truncated") ? ", cut by max_output" : "");
    print_field("output", &value, STYLE_PLAIN);
    print_failure(failure, &value, "failure");
    print_lines("stderr", json_object_get(failure, "stderr_tail"));
    print_lines("backtrace", json_object_get(failure, "backtrace"));

    const json_t *attempts = json_object_get(job, "attempts");
    for (size_t i = 0; get_int(job, "attempt") > 1 && i < json_array_size(attempts); i++) {
        const json_t *attempt = json_array_get(attempts, i);
        const json_t *cause = json_object_get(attempt, "failure");
        buffer_printf(&value, "%lld  ", get_int(attempt, "attempt"));
        text_add_time(&value, get_text(attempt, "started_at"), true);
        buffer_printf(&value, "  %s", cause ? "" : get_text(attempt, "state"));
        print_failure(cause, &value, i ? "" : "attempts");
    }
}

static void print_job(const json_t *job) {
    static const char *const plain[][2] = {
        {"task", "task"},   {"pool", "pool"},         {"admitted by", "admitted_by"},
        {"label", "label"}, {"priority", "priority"}, {"key", "key"},
        {"after", "after"}, {"host", "host"},
    };
    AUTO_BUFFER struct buffer value = {0};
    print_member("job", job, "id");
    text_add_value(&value, json_object_get(job, "state"));
    print_field("state", &value, job_style(job));
    if (!job_has_ended(job))
        escape_add(&value, slice_of(job_reason(job)));
    print_field(has_text(job, "state", "running") ? "note" : "waiting for", &value, STYLE_PLAIN);
    for (size_t i = 0; i < ARRAY_SIZE(plain); i++)
        print_member(plain[i][0], job, plain[i][1]);
    text_add_args(&value, json_object_get(job, "args"), NULL);
    print_field("args", &value, STYLE_PLAIN);
    const struct passwd *user = getpwuid(get_int(job, "uid"));
    if (json_object_get(job, "uid"))
        buffer_printf(&value, "%s (%lld)", user ? user->pw_name : "unknown", get_int(job, "uid"));
    print_field("user", &value, STYLE_PLAIN);
    print_times(job);
    print_outcome(job);
}

static int answered(struct series *series, int64_t id, json_t *job, bool followed_up) {
    (void)id, (void)followed_up;
    if (cli.json) {
        cli_print_json(job);
        return STATUS_OK;
    }
    print_job(job);
    if (series->count > 1)
        putchar('\n');
    return STATUS_OK;
}

static int run_show(const struct cli_words *line) {
    struct series series = {"get", FOREVER, .answered = answered};
    series_take_words(&series, line);
    return series_run(&series);
}

const struct cli_command cli_show = {
    "show", "ID...", "Show jobs in full: why they wait, or how they ended", .run = run_show};
