#include "daemon/cli/commands.h"
#include "daemon/cli/listing.h"
#include "daemon/cli/session.h"
#include "daemon/cli/values.h"
#include "proto/json_write.h"

enum {
    DEFAULT_LIMIT = 100
};

static const char *state, *limit, *all, *only_ids;

static void print_page(json_t *jobs, void *context) {
    size_t *printed = context, i;
    json_t *job;
    if (!cli.json && !only_ids) {
        listing_print_jobs(stdout, jobs, *printed == 0);
        *printed += json_array_size(jobs);
        return;
    }
    AUTO_BUFFER struct buffer text = {0};
    json_array_foreach (jobs, i, job) {
        if (cli.json) {
            buffer_add_text(&text, *printed ? "," : "{\"jobs\":[");
            json_write_value(&text, job);
        } else {
            buffer_printf(&text, "%lld\n", get_int(job, "id"));
        }
        ++*printed;
    }
    fputs(buffer_text(&text), stdout);
}

static int run_list(const struct cli_words *line) {
    (void)line;
    int64_t wanted = limit             ? value_int("--limit", limit, 1, INT64_MAX)
                     : all || only_ids ? INT64_MAX
                                       : DEFAULT_LIMIT;
    size_t printed = 0;
    bool more = listing_fetch(state, wanted, print_page, &printed);
    if (cli.json)
        printf("%s],\"more\":%s}\n", printed ? "" : "{\"jobs\":[", more ? "true" : "false");
    else if (printed == 0 && !only_ids)
        cli_warn("no jobs");
    if (more && wanted == DEFAULT_LIMIT && !limit)
        cli_warn("these are the newest %d; --all shows the rest", DEFAULT_LIMIT);
    return STATUS_OK;
}

static const struct cli_option options[] = {
    {"state", 's', "STATE", "only jobs in this state", .value = &state},
    {"limit", 'n', "N", "at most N jobs; default 100", .value = &limit},
    {"all", 'a', .help = "no limit", .value = &all},
    {"ids", 'q', .help = "print only the ids, by default of all that match", .value = &only_ids},
    {0},
};

const struct cli_command cli_list = {
    "list",
    NULL,
    "List jobs, newest first",
    "States: waiting, queued, running, succeeded, failed, cancelled, discarded.",
    {options, listing_options},
    run_list,
};
