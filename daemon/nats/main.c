#include "config/units.h"
#include "daemon/base/clock.h"
#include "daemon/base/log.h"
#include "daemon/cli/commands.h"
#include "daemon/nats/commands.h"
#include "daemon/nats/gateway.h"
#include "daemon/nats/host.h"
#include "daemon/nats/serve.h"

#include <errno.h>
#include <inttypes.h>

#define YEAR (365 * 24 * 3600 * SECOND)
#define LONGEST_NAME 64

static struct link_options link_options;
static const char *replicas, *max_jobs, *max_bytes, *keep, *lost_after = "20s";

static const struct cli_option common_options[] = {
    {"server", 0, "URL", "NATS servers, with commas between (default: $NATS_URL)",
     .value = &link_options.servers},
    {"queue", 0, "NAME", "the queue to use (default: jobpool)", .value = &queue_name},
    {"creds", 0, "FILE", "NATS credentials (default: $NATS_CREDS)",
     .value = &link_options.credentials},
    {"tls-ca", 0, "FILE", "certificates to trust (default: $NATS_CA, or the system's)",
     .value = &link_options.ca},
    {"tls-cert", 0, "FILE", "our certificate (default: $NATS_CERT)",
     .value = &link_options.certificate},
    {"tls-key", 0, "FILE", "its private key (default: $NATS_KEY)",
     .value = &link_options.private_key},
    {0},
};

static const struct cli_option serve_options[] = {
    {"socket", 0, "PATH", "the daemon's socket (default: as jobpool finds it)",
     .value = &this_host.socket},
    {"name", 0, "NAME", "this host's name (default: made from the machine and the socket)",
     .value = &this_host.name},
    {"lost-after", 0, "TIME", "how long a silent host keeps its jobs (default: 20s)",
     .value = &lost_after},
    {"replicas", 0, "N", "copies of the queue (at first: 3 on a cluster)", .value = &replicas},
    {"max-jobs", 0, "N", "jobs that the queue holds (at first: 1000000)", .value = &max_jobs},
    {"max-bytes", 0, "SIZE", "bytes that the queue holds (at first: 256MiB)", .value = &max_bytes},
    {"keep", 0, "TIME", "how long outcomes are kept (at first: 7d)", .value = &keep},
    {0},
};

static void fall_back(const char **value, const char *variable) {
    const char *inherited = getenv(variable);
    if (!*value && inherited && *inherited)
        *value = inherited;
}

static bool check_name(const char *option, const char *name, struct buffer *error) {
    AUTO_FREE char *token = queue_token(name);
    if (*name && strlen(name) <= LONGEST_NAME && strcmp(name, token) == 0)
        return true;
    buffer_printf(error, "--%s takes 1 to %d letters, digits, - and _", option, LONGEST_NAME);
    return false;
}

static bool complete_options(struct buffer *error) {
    fall_back(&link_options.servers, "NATS_URL");
    fall_back(&link_options.credentials, "NATS_CREDS");
    fall_back(&link_options.ca, "NATS_CA");
    fall_back(&link_options.certificate, "NATS_CERT");
    fall_back(&link_options.private_key, "NATS_KEY");
    if (!link_options.servers || !link_options.servers[strspn(link_options.servers, ", ")])
        buffer_add_text(error, "name the NATS server, as in --server nats://HOST:4222");
    else if (link_options.private_key && !link_options.certificate)
        buffer_add_text(error, "--tls-key needs --tls-cert");
    else
        return check_name("queue", queue_name, error);
    return false;
}

static bool parse_count(const char *text, int64_t *count, struct buffer *error) {
    char *end;
    errno = 0;
    *count = strtoll(text, &end, 10);
    if (errno || *end || end == text)
        buffer_add_text(error, "not a whole number");
    return !error->size;
}

static bool parse_settings(struct queue_settings *settings, struct buffer *error) {
    const struct {
        const char *option, *text;
        bool (*parse)(const char *text, int64_t *value, struct buffer *error);
        int64_t *value, least, most;
        const char *range;
    } numbers[] = {
        {"replicas", replicas, parse_count, &settings->replicas, 1, 5, "from 1 to 5"},
        {"max-jobs", max_jobs, parse_count, &settings->max_jobs, 1, INT64_MAX, "at least 1"},
        {"max-bytes", max_bytes, units_parse_size, &settings->max_bytes, 1, INT64_MAX, "above 0"},
        {"keep", keep, units_parse_duration, &settings->keep, SECOND, 100 * YEAR,
         "from 1s to 100 years"},
        {"lost-after", lost_after, units_parse_duration, &this_host.lost_after, SECOND, YEAR,
         "from 1s to a year"},
    };
    for (size_t i = 0; i < ARRAY_SIZE(numbers); i++) {
        AUTO_BUFFER struct buffer why = {0};
        if (numbers[i].text && numbers[i].parse(numbers[i].text, numbers[i].value, &why) &&
            (*numbers[i].value < numbers[i].least || *numbers[i].value > numbers[i].most))
            buffer_printf(&why, "must be %s", numbers[i].range);
        if (why.size) {
            buffer_printf(error, "--%s: %s", numbers[i].option, buffer_text(&why));
            return false;
        }
    }
    return !this_host.name || check_name("name", this_host.name, error);
}

static int run_serve(const struct cli_words *line) {
    (void)line;
    static struct queue_settings settings;
    AUTO_BUFFER struct buffer error = {0};
    if (complete_options(&error) && parse_settings(&settings, &error))
        serve(&link_options, &settings);
    log_error("%s", buffer_text(&error));
    return STATUS_USAGE;
}

static int connect_gateway(struct buffer *error) {
    return complete_options(error) ? gateway_connect(&link_options, error) : -STATUS_USAGE;
}

static const struct cli_command cli_serve = {
    .name = "serve",
    .summary = "Run the queue's jobs on this host's daemon",
    .details = "The last four options change the queue for every host.\n"
               "SIGTERM waits up to a minute for the jobs in hand; a second signal, or SIGQUIT,\n"
               "stops at once. Either way the jobs go on in the daemon.",
    .options = {serve_options},
    .run = run_serve,
};

int main(int argc, char **argv) {
    commands_adapt();
    static const struct cli_command *const commands[] = {&cli_serve,  &nats_submit, &nats_run,
                                                         &cli_wait,   &cli_show,    &nats_log,
                                                         &cli_cancel, &nats_stats,  NULL};
    static const struct cli_program program = {
        .name = "jobpool-nats",
        .summary = "Share jobs between jobpool hosts through a NATS JetStream queue",
        .commands = commands,
        .options = common_options,
        .connect = connect_gateway,
    };
    queue_name = "jobpool";
    return cli_main(argc, argv, &program);
}
