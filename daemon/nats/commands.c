#include "daemon/nats/commands.h"

#include "daemon/cli/commands.h"
#include "daemon/cli/session.h"
#include "daemon/nats/census.h"

#define SUBMIT_NOTES                                                                               \
    "\n\nAcross hosts, --priority and --after are refused, and arguments are checked by\n"         \
    "the host that takes the job. Paths must mean the same there."

struct cli_command nats_submit, nats_run, nats_log, nats_stats;

/* A daemon refuses an unknown task, but the queue would take its job without the words. */
static void check_words_have_a_place(const struct cli_words *line) {
    if (line->before_dashes < 1 || line->before_dashes == line->count)
        return;
    AUTO_JSON json_t *reply = cli_call("tasks", NULL);
    if (!json_object_get(json_object_get(reply, "tasks"), line->words[0]))
        cli_fail_usage("no host has served this task yet, so the words after -- have no known "
                       "place; give them as name=value");
}

static int run_submit(const struct cli_words *line) {
    check_words_have_a_place(line);
    return cli_submit.run(line);
}

static int run_run(const struct cli_words *line) {
    check_words_have_a_place(line);
    return cli_run.run(line);
}

static int run_stats(const struct cli_words *line) {
    int status = cli_stats.run(line);
    if (!cli.json)
        census_print_unserved();
    return status;
}

void commands_adapt(void) {
    nats_submit = cli_submit;
    nats_submit.run = run_submit;
    nats_submit.details = xasprintf("%s" SUBMIT_NOTES, cli_submit.details);

    nats_run = cli_run;
    nats_run.run = run_run;
    nats_run.summary = "Run a job on any host, print its output and exit as it did";
    nats_run.details = xasprintf("%s" SUBMIT_NOTES, cli_run.details);

    nats_log = cli_log;
    nats_log.details = "The output is published when the job ends, as far as it fits in one NATS\n"
                       "message. The status is 125 if it was cut.";

    nats_stats = cli_stats;
    nats_stats.run = run_stats;
    nats_stats.summary = "Show each host's pools, and the queue's tasks";
    nats_stats.details = "Outcomes are counted since each host's bridge started. Tasks with jobs\n"
                         "that no host serves are named last.";
}
