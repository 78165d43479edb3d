#include "daemon/base/clock.h"
#include "daemon/cli/commands.h"
#include "daemon/cli/job.h"
#include "daemon/cli/listing.h"
#include "daemon/cli/series.h"
#include "proto/json_read.h"

static const char *all_failed;

struct retrial {
    struct series series;
    int64_t began; /* on the wall clock, as the daemon would round it */
};

static void collect_ids(json_t *jobs, void *context) {
    struct series *series = context;
    series->ids = xrealloc(series->ids, (series->count + json_array_size(jobs)) * sizeof(int64_t));
    for (size_t i = 0; i < json_array_size(jobs); i++)
        series->ids[series->count++] = get_int(json_array_get(jobs, i), "id");
}

/* Retrying a job revives its dependants, so a later one in the series may be under way already. */
static int refused(struct series *series, int64_t id, const struct jobpool_error *error) {
    if (series->count > 1 && cli_error_is(error, "not_retryable"))
        return series_follow_up(series, id, "get");
    return series_warn(series, id, error);
}

static bool was_revived(const struct retrial *retrial, const json_t *job) {
    int64_t ended;
    if (!all_failed && !json_object_get(job, "after"))
        return false;
    return !json_read_time(get_text(job, "ended_at"), &ended) || ended >= retrial->began;
}

static int answered(struct series *series, int64_t id, json_t *job, bool followed_up) {
    if (followed_up && !was_revived(CONTAINER_OF(series, struct retrial, series), job)) {
        AUTO_BUFFER struct buffer outcome = {0};
        job_add_outcome(&outcome, job);
        cli_warn("not retried: %s", buffer_text(&outcome));
        return STATUS_OTHER;
    }
    if (cli.json)
        cli_print_json(job);
    else
        printf("%lld\n", (long long)id);
    return STATUS_OK;
}

static int run_retry(const struct cli_words *line) {
    struct retrial retrial = {{"retry", FOREVER, answered, refused, NULL, 0},
                              clock_wall() / MILLISECOND * MILLISECOND};
    struct series *series = &retrial.series;
    if (all_failed ? line->count > 0 : listing_has_filters())
        cli_fail_usage("give either ids, or --failed with any filters");
    if (all_failed)
        listing_fetch("failed", INT64_MAX, collect_ids, series);
    else
        series_take_words(series, line);
    if (series->count == 0)
        cli_warn("no failed jobs match");
    series_sort(series, OLDEST_FIRST);
    return series_run(series);
}

static const struct cli_option options[] = {
    {"failed", .help = "every failed job that the filters match", .value = &all_failed},
    {0},
};

const struct cli_command cli_retry = {
    "retry",
    "ID... | --failed",
    "Queue failed, cancelled or discarded jobs again",
    "They go oldest first, keep their ids and revive the jobs that depend on them.\n"
    "The ids are printed, so `jobpool wait $(jobpool retry --failed)` waits for them.",
    {options, listing_options},
    run_retry,
};
