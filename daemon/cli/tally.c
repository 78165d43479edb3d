#include "daemon/cli/tally.h"

#include "daemon/cli/job.h"
#include "daemon/cli/session.h"

enum {
    /* Messages can all differ. Past this many, jobs are counted by their state alone. */
    MAX_CAUSES = 10
};

static void close_range(struct tally *tally) {
    struct buffer *ranges = &tally->ranges[tally->run_fate];
    if (!tally->run_first)
        return;
    buffer_printf(ranges, "%s%lld", ranges->size ? ", " : ": ", (long long)tally->run_first);
    if (tally->run_last > tally->run_first)
        buffer_printf(ranges, "-%lld", (long long)tally->run_last);
    tally->run_first = 0;
}

void tally_input(struct tally *tally, int64_t line, enum fate fate) {
    if (fate != tally->run_fate)
        close_range(tally);
    tally->inputs[fate]++;
    tally->run_fate = fate;
    tally->run_first = tally->run_first ?: line;
    tally->run_last = line;
}

void tally_outcome(struct tally *tally, const json_t *job) {
    if (job_succeeded(job)) {
        tally->succeeded++;
        return;
    }
    tally->unsuccessful++;
    tally->causes = tally->causes ?: json_object();
    const char *state = get_text(job, "state"), *reason = job_reason(job);
    AUTO_FREE char *cause = xasprintf("%s%s%s", state, *reason ? ": " : "", reason);
    bool fits = json_object_size(tally->causes) < MAX_CAUSES || get_int(tally->causes, cause);
    const char *key = fits ? cause : state;
    json_object_set_new(tally->causes, key, json_integer(get_int(tally->causes, key) + 1));
}

void tally_report_inputs(struct tally *tally, bool more) {
    static const char *const names[] = {"accepted", "not accepted", "perhaps accepted"};
    close_range(tally);
    for (int fate = 0; fate < FATE_COUNT; fate++)
        if (fate == FATE_ACCEPTED || tally->inputs[fate])
            cli_warn("%lld %s %s%s%s", (long long)tally->inputs[fate],
                     tally->inputs[fate] == 1 ? "input" : "inputs", names[fate],
                     tally->inputs[fate] ? ", by line" : "", buffer_text(&tally->ranges[fate]));
    if (more)
        cli_warn("nothing from line %lld on was sent", (long long)tally->run_last + 1);
}

void tally_report_outcomes(const struct tally *tally, int64_t elapsed) {
    AUTO_BUFFER struct buffer time = {0};
    int64_t accepted = tally->inputs[FATE_ACCEPTED];
    text_add_duration(&time, elapsed);
    cli_warn("%lld of %lld jobs succeeded in %s", (long long)tally->succeeded, (long long)accepted,
             buffer_text(&time));
    const char *cause;
    json_t *count;
    json_object_foreach (tally->causes, cause, count)
        cli_warn("  %lld %s", json_integer_value(count), cause);
    if (accepted > tally->succeeded + tally->unsuccessful)
        cli_warn("  %lld not seen to end",
                 (long long)(accepted - tally->succeeded - tally->unsuccessful));
}

void tally_free(struct tally *tally) {
    for (int fate = 0; fate < FATE_COUNT; fate++)
        buffer_free(&tally->ranges[fate]);
    json_decref(tally->causes);
}
