/* `wait` and `cancel`: the commands that see jobs to their end. */
#include "daemon/base/clock.h"
#include "daemon/cli/commands.h"
#include "daemon/cli/job.h"
#include "daemon/cli/series.h"
#include "daemon/cli/values.h"

static const char *timeout, *no_wait;

static int64_t deadline(void) {
    return timeout ? clock_after(clock_monotonic(), value_duration("--timeout", timeout)) : FOREVER;
}

static int waited(struct series *series, int64_t id, json_t *job, bool followed_up) {
    (void)series, (void)id, (void)followed_up;
    if (cli.json)
        cli_print_json(job);
    if (!job_succeeded(job))
        job_warn_outcome(job);
    return job_exit_status(job);
}

static int run_wait(const struct cli_words *line) {
    struct series series = {"wait", deadline(), .answered = waited};
    series_take_words(&series, line);
    return series_run(&series);
}

static int cancelled(struct series *series, int64_t id, json_t *job, bool followed_up) {
    bool ended = job_has_ended(job);
    if (!ended && !followed_up && !no_wait)
        return series_follow_up(series, id, "wait");
    bool as_asked = ended ? has_text(job, "state", "cancelled") : no_wait != NULL;
    if (cli.json)
        cli_print_json(job);
    else if (as_asked)
        printf("job %lld %s cancelled\n", (long long)id, ended ? "was" : "is being");
    if (as_asked)
        return STATUS_OK;
    if (!ended) {
        job_warn_outcome(job);
        return STATUS_TIMED_OUT;
    }
    cli_warn("job %lld was not cancelled: it had already ended as %s", (long long)id,
             get_text(job, "state"));
    return STATUS_OTHER;
}

static int run_cancel(const struct cli_words *line) {
    struct series series = {"cancel", deadline(), .answered = cancelled};
    series_take_words(&series, line);
    /* Otherwise a queued job could start in a cancelled one's place, or fail as its dependant. */
    series_sort(&series, NEWEST_FIRST);
    return series_run(&series);
}

static const struct cli_option wait_options[] = {
    {"timeout", 't', "DURATION", "stop waiting after this long", .value = &timeout},
    {0},
};

static const struct cli_option cancel_options[] = {
    {"no-wait", .help = "return once the daemon has the request", .value = &no_wait},
    {0},
};

const struct cli_command cli_wait = {
    "wait",
    "ID...",
    "Wait for jobs to end, and exit as they did",
    "Jobs that did not succeed are named on stderr. Neither Ctrl-C nor --timeout\n"
    "touches the jobs.",
    {wait_options},
    run_wait,
};

const struct cli_command cli_cancel = {
    "cancel",
    "ID...",
    "Cancel jobs, and wait until they are gone",
    "A running job gets SIGTERM, and SIGKILL after its task's kill_grace. It is an\n"
    "error if a job had already ended in another way.",
    {cancel_options, wait_options},
    run_cancel,
};
