/* The load driver. One loop keeps a number of jobs in flight on one connection, whatever the
 * server, and the clock stops when the last job has been executed. */
#include "daemon/base/clock.h"
#include "tests/bench/load/protocol.h"
#include "tests/bench/timing.h"

#include <err.h>
#include <getopt.h>
#include <inttypes.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <sysexits.h>
#include <unistd.h>

#define POLL_INTERVAL (MILLISECOND / 2)

static const char usage[] =
    "usage: load [OPTION...] jobpool|gearman|redis|beanstalkd SOCKET_PATH|LOOPBACK_PORT\n"
    "  --jobs N        how many jobs (100000)\n"
    "  --in-flight N   how many may await their reply (256)\n"
    "  --task NAME     the task, function or list (noop); each job's args are {\"n\": NUMBER}\n"
    "  --submit        jobpool: call submit instead of run\n"
    "  --label TEXT    jobpool: label the jobs\n"
    "  --no-wait       stop at the last reply, whether or not the jobs have run\n"
    "  --workers N     the others: worker threads, each with its own connection (16)\n";

static struct load load = {.jobs = 100000, .in_flight = 256, .workers = 16, .task = "noop"};
static const struct protocol *protocol;
static _Atomic int64_t executed_here;

static void *work(void *wire) {
    for (bool first = true;; first = false) {
        protocol->take_job(&load, wire, first);
        executed_here++;
    }
    return NULL;
}

static void start_workers(const char *address) {
    for (int64_t i = 0; i < load.workers; i++) {
        pthread_t thread;
        if (pthread_create(&thread, NULL, work, wire_connect(address)) != 0)
            errx(1, "cannot start a worker");
        pthread_detach(thread);
    }
}

static int64_t count_executed(struct wire *wire) {
    return protocol->take_job ? executed_here : protocol->count_executed(&load, wire);
}

static void await_executed(struct wire *wire, int64_t goal) {
    int64_t deadline = FOREVER;
    for (int64_t count, previous = -1; (count = count_executed(wire)) < goal; previous = count) {
        if (count != previous)
            deadline = clock_monotonic() + PATIENCE_SECONDS * SECOND;
        else if (clock_monotonic() > deadline)
            errx(1, "%" PRId64 " jobs were accepted and did not succeed", goal - count);
        usleep(POLL_INTERVAL);
    }
}

/* An entry of `times` holds minus the time of sending, and after the reply the latency. */
static void send_jobs(struct wire *wire, int64_t *times) {
    AUTO_BUFFER struct buffer argument = {0};
    int64_t now = clock_monotonic();
    for (int64_t sent = 0, answered = 0; answered < load.jobs; answered++) {
        for (; sent < load.jobs && sent - answered < load.in_flight; sent++) {
            argument.size = 0;
            buffer_add_text(&argument, "{\"n\":");
            buffer_add_int(&argument, sent);
            buffer_add_char(&argument, '}');
            protocol->request(&load, wire, sent, buffer_slice(&argument));
            times[sent] = -now;
        }
        int64_t job = protocol->reply(&load, wire, answered);
        if (job < 0 || job >= sent || times[job] >= 0)
            errx(1, "a reply for job %" PRId64 ", which is not in flight", job);
        now = clock_monotonic();
        times[job] += now;
    }
}

static _Noreturn void exit_with_usage(void) {
    fputs(usage, stderr);
    exit(EX_USAGE);
}

static void parse_options(int argc, char **argv) {
    static const struct option options[] = {
        {"jobs", required_argument, NULL, 'j'},    {"in-flight", required_argument, NULL, 'f'},
        {"task", required_argument, NULL, 't'},    {"submit", no_argument, NULL, 's'},
        {"label", required_argument, NULL, 'l'},   {"no-wait", no_argument, NULL, 'n'},
        {"workers", required_argument, NULL, 'w'}, {0},
    };
    for (int option; (option = getopt_long(argc, argv, "", options, NULL)) != -1;) {
        if (option == 'j')
            load.jobs = timing_parse_count(optarg);
        else if (option == 'f')
            load.in_flight = timing_parse_count(optarg);
        else if (option == 't')
            load.task = optarg;
        else if (option == 's')
            load.submit = true;
        else if (option == 'l')
            load.label = optarg;
        else if (option == 'n')
            load.no_wait = true;
        else if (option == 'w')
            load.workers = timing_parse_count(optarg);
        else
            exit_with_usage();
    }
    if (argc - optind != 2)
        exit_with_usage();
}

static const struct protocol *find_protocol(const char *name) {
    static const struct protocol *const protocols[] = {&jobpool_protocol, &gearman_protocol,
                                                       &redis_protocol, &beanstalkd_protocol, NULL};
    for (const struct protocol *const *each = protocols; *each; each++)
        if (strcmp((*each)->name, name) == 0)
            return *each;
    exit_with_usage();
}

int main(int argc, char **argv) {
    parse_options(argc, argv);
    protocol = find_protocol(argv[optind]);
    const char *address = argv[optind + 1];
    if (protocol->take_job)
        start_workers(address);
    struct wire *wire = wire_connect(address);
    wire_limit_waits(wire);
    AUTO_FREE int64_t *times = xcalloc(load.jobs, sizeof *times);
    int64_t executed_before = count_executed(wire);

    int64_t start = clock_monotonic();
    send_jobs(wire, times);
    if (!load.no_wait)
        await_executed(wire, executed_before + load.jobs);
    timing_print(load.jobs, clock_monotonic() - start, times);
    wire_close(wire);
    return 0;
}
