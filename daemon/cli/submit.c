#include "daemon/cli/attend.h"
#include "daemon/cli/bulk.h"
#include "daemon/cli/job.h"
#include "daemon/cli/request.h"
#include "daemon/cli/session.h"
#include "daemon/cli/values.h"

#define USAGE "TASK [name=value...] [-- WORD...]"
#define ARGUMENTS_HELP                                                                             \
    "  name=value   a string, which the daemon converts to the param's type\n"                     \
    "  name:=JSON   a typed value, for a task without declared params: n:=3\n"                     \
    "  -- WORD...   fills the task's list param; so does repeating name=value\n\n"                 \
    "A pipe or file redirected into this very command becomes the job's input.\n"                  \
    "A terminal, or the input of a surrounding loop or script, needs --stdin.\n"

static const char *each, *nul_separated, *wait_for_end, *max_fails;

static int submit_one(json_t *params) {
    struct jobpool_error error;
    AUTO_JSON json_t *job = jobpool_call(cli_client(), "submit", params, &error);
    if (job_needs_revival(job)) {
        json_t *id = job_params(get_int(job, "id"));
        json_decref(job);
        job = jobpool_call(cli_client(), "retry", id, &error);
    }
    if (!job && cli_error_is(&error, "disconnected"))
        cli_fail(STATUS_OTHER, "%s; the job may have been accepted", error.message);
    if (!job)
        cli_fail_request(&error);
    if (cli.json)
        cli_print_json(job);
    else
        printf("%lld\n", get_int(job, "id"));
    /* The status tells of the acceptance alone, or it would depend on how fast a job fails. */
    if (job_has_ended(job) && !job_succeeded(job))
        job_warn_outcome(job);
    if (has_text(job, "state", "discarded"))
        return STATUS_NEVER_RUNS;
    if (!cli_flush())
        cli_warn("job %lld was accepted", get_int(job, "id"));
    return STATUS_OK;
}

static int run_submit(const struct cli_words *line) {
    if (!each && (nul_separated || max_fails))
        cli_fail_usage("-0 and --max-fails need --each");
    if (max_fails && !wait_for_end)
        cli_fail_usage("--max-fails needs --wait");
    struct bulk_plan plan = {
        .name = each,
        .separator = nul_separated ? '\0' : '\n',
        .wait = wait_for_end,
        .max_fails = max_fails ? value_int("--max-fails", max_fails, 1, INT64_MAX) : 0,
    };
    json_t *params = request_params(line, each);
    if (each)
        return bulk_submit(params, &plan);
    return wait_for_end ? attend_job(params, false) : submit_one(params);
}

static int run_run(const struct cli_words *line) {
    return attend_job(request_params(line, NULL), true);
}

static const struct cli_option options[] = {
    {"wait", 'w', .help = "wait for the end, and exit as the jobs did", .value = &wait_for_end},
    {"each", 'e', "NAME", "one job for each line of stdin, as the param NAME", .value = &each},
    {"null", '0', .help = "inputs end with NUL, as from find -print0", .value = &nul_separated},
    {"max-fails", 0, "N", "submit no more once N inputs have failed", .value = &max_fails},
    {0},
};

const struct cli_command cli_submit = {
    "submit",
    USAGE,
    "Hand over a job, or one for each input, and print the id",
    ARGUMENTS_HELP
    "\nWith --each, blank lines are skipped and --key KEY gives each job the key\n"
    "KEY:LINE, so the same list can be sent again. A run that stops early says which\n"
    "inputs were accepted. Ctrl-C stops submitting; with --wait it also cancels the\n"
    "unfinished jobs, and a second Ctrl-C leaves at once.",
    {options, request_options},
    run_submit,
};

const struct cli_command cli_run = {
    "run",
    USAGE,
    "Run a job, stream its output and exit as it did",
    ARGUMENTS_HELP
    "\nThe result of a plugin or resident task is printed as JSON. Ctrl-C cancels the\n"
    "job and waits until it is gone; a second Ctrl-C leaves at once.",
    {request_options},
    run_run,
};
