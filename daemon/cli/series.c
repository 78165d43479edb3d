#include "daemon/cli/series.h"

#include "daemon/base/clock.h"
#include "daemon/cli/job.h"
#include "daemon/cli/values.h"
#include "proto/limits.h"

#include <sys/param.h>

enum {
    WINDOW = LIMIT_OPEN_REQUESTS / 10
};

void series_take_words(struct series *series, const struct cli_words *line) {
    if (line->count == 0)
        cli_fail_usage("name a job by its id");
    series->ids = xcalloc(line->count, sizeof *series->ids);
    for (int i = 0; i < line->count; i++)
        series->ids[series->count++] = value_job_id(line->words[i]);
}

static int compare_ids(const void *left, const void *right, void *order) {
    int64_t a = *(const int64_t *)left, b = *(const int64_t *)right;
    return ((a > b) - (a < b)) * *(enum series_order *)order;
}

void series_sort(struct series *series, enum series_order order) {
    qsort_r(series->ids, series->count, sizeof *series->ids, compare_ids, &order);
}

/* A request's id is the job's, negated for a follow-up. */
static void ask(const struct series *series, int64_t request, const char *method) {
    json_t *params = job_params(llabs(request));
    if (series->deadline != FOREVER && strcmp(method, "wait") == 0)
        json_object_set_new(
            params, "timeout_ms",
            json_integer(howmany(MAX(series->deadline - clock_monotonic(), 0), MILLISECOND)));
    cli_send(request, method, params);
}

int series_follow_up(const struct series *series, int64_t id, const char *method) {
    ask(series, -id, method);
    return SERIES_GOES_ON;
}

int series_warn(struct series *series, int64_t id, const struct jobpool_error *error) {
    if (series->count > 1)
        cli_warn("job %lld: %s", (long long)id, error->message);
    else
        cli_warn("%s", error->message);
    return cli_error_status(error);
}

int series_run(struct series *series) {
    int overall = STATUS_OK;
    for (size_t sent = 0, done = 0; done < series->count;) {
        while (sent < series->count && sent - done < WINDOW)
            ask(series, series->ids[sent++], series->method);
        struct jobpool_reply reply;
        struct jobpool_error error;
        enum jobpool_event event = cli_receive(FOREVER, -1, &reply, &error);
        int status = SERIES_GOES_ON;
        if (event == JOBPOOL_LOST)
            cli_fail_request(&error);
        else if (event == JOBPOOL_RESULT)
            status = series->answered(series, llabs(reply.id), reply.value, reply.id < 0);
        else if (event == JOBPOOL_REFUSAL)
            status = (series->refused ?: series_warn)(series, llabs(reply.id), &error);
        done += status != SERIES_GOES_ON;
        if (status > STATUS_OK)
            overall = series->count == 1 ? status : STATUS_SOME_FAILED;
    }
    free(series->ids);
    return overall;
}
