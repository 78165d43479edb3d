#include "daemon/cli/interrupt.h"

#include "daemon/base/clock.h"
#include "daemon/cli/session.h"

#include <errno.h>
#include <signal.h>
#include <sys/eventfd.h>
#include <unistd.h>

/* timeout(1) signals its child and then the whole group. That is one interrupt, not two. */
#define ECHO_TIME (100 * MILLISECOND)

static volatile sig_atomic_t count, first_signal;
static int descriptor = -1;

static void handle(int number) {
    static int64_t counted_at;
    int saved = errno;
    int64_t now = clock_monotonic();
    if (count == 0 || now - counted_at > ECHO_TIME) {
        counted_at = now;
        first_signal = first_signal ?: number;
        count++;
        eventfd_write(descriptor, 1);
    }
    errno = saved;
}

void interrupt_catch(void) {
    static const int numbers[] = {SIGINT, SIGTERM, SIGHUP};
    struct sigaction action = {.sa_handler = handle}, old;
    sigfillset(&action.sa_mask);
    descriptor = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    for (size_t i = 0; i < ARRAY_SIZE(numbers); i++)
        if (sigaction(numbers[i], NULL, &old) == 0 && old.sa_handler != SIG_IGN)
            sigaction(numbers[i], &action, NULL);
    signal(SIGPIPE, SIG_IGN);
}

int interrupt_count(void) {
    return count;
}

int interrupt_descriptor(void) {
    return descriptor;
}

void interrupt_acknowledge(void) {
    eventfd_read(descriptor, &(eventfd_t){0});
}

void interrupt_die_if_any(void) {
    if (count)
        interrupt_die_of(first_signal);
}

void interrupt_die_of(int number) {
    cli_flush();
    signal(number, SIG_DFL);
    raise(number);
    _exit(STATUS_SIGNAL_BASE + number);
}
