#include "daemon/base/clock.h"
#include "daemon/cli/commands.h"
#include "daemon/cli/job.h"
#include "daemon/cli/output.h"
#include "daemon/cli/values.h"

static const char *follow, *only_stdout, *only_stderr;

static enum output_sink sink_of(int stream) {
    bool alone = !only_stdout != !only_stderr;
    if (alone && !(stream == OUTPUT_STDOUT ? only_stdout : only_stderr))
        return SINK_NONE;
    if (cli.json)
        return follow ? SINK_JSON_CHUNKS : SINK_MEMORY;
    return alone || stream == OUTPUT_STDOUT ? SINK_STDOUT : SINK_STDERR;
}

static int run_log(const struct cli_words *line) {
    if (line->count != 1)
        cli_fail_usage("name one job");
    struct output output = {
        .job = value_job_id(line->words[0]),
        .follow = follow,
        .streams = {{.sink = sink_of(OUTPUT_STDOUT)}, {.sink = sink_of(OUTPUT_STDERR)}},
    };
    output_start(&output);
    while (output_is_open(&output) && !output.write_error) {
        struct jobpool_reply reply;
        struct jobpool_error error;
        enum jobpool_event event = cli_receive(FOREVER, -1, &reply, &error);
        if (event == JOBPOOL_RESULT)
            output_take(&output, &reply);
        else if (event != JOBPOOL_NOTHING)
            cli_fail_request(&error);
    }
    AUTO_JSON json_t *whole = job_params(output.job);
    bool complete = output_finish(&output, whole);
    if (cli.json && !follow) {
        json_object_set_new(whole, "truncated", json_boolean(output_cut_by(&output)));
        cli_print_json(whole);
    }
    return complete ? STATUS_OK : STATUS_OTHER;
}

static const struct cli_option options[] = {
    {"follow", 'f', .help = "go on until the job has ended", .value = &follow},
    {"stdout", .help = "only the job's stdout", .value = &only_stdout},
    {"stderr", .help = "only the job's stderr, on standard output", .value = &only_stderr},
    {0},
};

const struct cli_command cli_log = {
    "log",
    "ID",
    "Print a job's output",
    "The exact bytes of the latest attempt: its stdout on stdout and its stderr on\n"
    "stderr. The status is 125 if max_output cut them. Ctrl-C leaves the job alone.",
    {options},
    run_log,
};
