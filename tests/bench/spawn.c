/* Runs a command many times with nothing but posix_spawn and waitpid. With /bin/true that is the
 * machine's ceiling for process jobs; with a queue's client it feeds that queue most cheaply. */
#include "daemon/base/alloc.h"
#include "daemon/base/clock.h"
#include "tests/bench/timing.h"

#include <err.h>
#include <fcntl.h>
#include <pthread.h>
#include <spawn.h>
#include <stdatomic.h>
#include <string.h>
#include <sys/wait.h>
#include <sysexits.h>
#include <unistd.h>

struct batch {
    char **command;
    posix_spawn_file_actions_t discard_stdout;
    int64_t count;
    _Atomic int64_t next;
    int64_t *latencies;
};

static void *run_commands(void *context) {
    struct batch *batch = context;
    const char *program = batch->command[0];
    for (int64_t job; (job = batch->next++) < batch->count;) {
        int64_t start = clock_monotonic();
        pid_t pid;
        int status;
        int error =
            posix_spawn(&pid, program, &batch->discard_stdout, NULL, batch->command, environ);
        if (error)
            errx(1, "cannot start %s: %s", program, strerror(error));
        if (waitpid(pid, &status, 0) != pid || status != 0)
            errx(1, "%s failed", program);
        batch->latencies[job] = clock_monotonic() - start;
    }
    return NULL;
}

int main(int argc, char **argv) {
    if (argc < 4)
        errx(EX_USAGE, "usage: spawn AT_ONCE COUNT /PATH/TO/PROGRAM [ARGUMENT...]");
    int64_t at_once = timing_parse_count(argv[1]);
    struct batch batch = {.command = argv + 3, .count = timing_parse_count(argv[2])};
    int null = open("/dev/null", O_WRONLY | O_CLOEXEC);
    if (null < 0)
        err(1, "/dev/null");
    posix_spawn_file_actions_init(&batch.discard_stdout);
    posix_spawn_file_actions_adddup2(&batch.discard_stdout, null, STDOUT_FILENO);
    batch.latencies = xcalloc(batch.count, sizeof *batch.latencies);
    pthread_t *threads = xcalloc(at_once, sizeof *threads);

    int64_t start = clock_monotonic();
    for (int64_t i = 0; i < at_once; i++)
        if (pthread_create(&threads[i], NULL, run_commands, &batch) != 0)
            errx(1, "cannot start a thread");
    for (int64_t i = 0; i < at_once; i++)
        pthread_join(threads[i], NULL);
    timing_print(batch.count, clock_monotonic() - start, batch.latencies);

    free(threads);
    free(batch.latencies);
    posix_spawn_file_actions_destroy(&batch.discard_stdout);
    return 0;
}
