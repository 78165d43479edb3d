#include "daemon/executor/thread.h"

#include "daemon/base/alloc.h"
#include "daemon/base/clock.h"

#include <errno.h>
#include <inttypes.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/eventfd.h>
#include <sys/param.h>
#include <unistd.h>

#define KERNEL_NAME_LENGTH 15

static _Thread_local struct executor_thread *adopted;
static _Thread_local struct executor_thread outsider = {.interrupt_fd = -1};

void executor_thread_init(struct executor_thread *thread, const char *prefix, uint64_t number) {
    *thread = (struct executor_thread){
        .interrupt_fd = -1,
        .name = xasprintf("%s%" PRIu64, prefix, number),
        .name_prefix_size = strlen(prefix),
    };
}

void executor_thread_destroy(struct executor_thread *thread) {
    if (adopted == thread)
        adopted = NULL;
    if (thread->interrupt_fd >= 0)
        close(thread->interrupt_fd);
    free(thread->name);
}

/* A thread inherits its creator's mask, so it is never open to a signal, even as it starts. */
static void block_asynchronous_signals(sigset_t *previous) {
    static const int faults[] = {SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGTRAP, SIGSYS, SIGABRT};
    sigset_t blocked;
    sigfillset(&blocked);
    for (size_t i = 0; i < ARRAY_SIZE(faults); i++)
        sigdelset(&blocked, faults[i]);
    pthread_sigmask(SIG_SETMASK, &blocked, previous);
}

int executor_thread_start(const struct executor_hooks *hooks, size_t stack_size,
                          void *(*body)(void *), void *argument) {
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, stack_size ? stack_size : EXECUTOR_DEFAULT_STACK_SIZE);
    sigset_t previous;
    block_asynchronous_signals(&previous);
    pthread_t id;
    int result = hooks->new_thread ? hooks->new_thread(hooks->context, &attributes, body, argument)
                                   : -pthread_create(&id, &attributes, body, argument);
    pthread_sigmask(SIG_SETMASK, &previous, NULL);
    pthread_attr_destroy(&attributes);
    return result;
}

void executor_thread_adopt(struct executor_thread *thread) {
    adopted = thread;

    const char *number = thread->name + thread->name_prefix_size;
    int kept = MIN(thread->name_prefix_size, MAX(0, KERNEL_NAME_LENGTH - (int)strlen(number)));
    while (kept > 0 && (thread->name[kept] & 0xC0) == 0x80)
        kept--; /* not through the middle of a UTF-8 character */
    AUTO_FREE char *name = xasprintf("%.*s%s", kept, thread->name, number);
    pthread_setname_np(pthread_self(), name);
}

struct executor_thread *executor_thread_current(void) {
    return adopted ? adopted : &outsider;
}

/* The count and the descriptor are each written before the other is read, so of an interrupt and a
 * first call of executor_interrupt_fd at least one sees both. */
static void signal_interrupt_fd(struct executor_thread *thread) {
    int fd = thread->interrupt_fd;
    if (fd >= 0 && thread->interrupts > 0)
        eventfd_write(fd, 1);
}

void executor_thread_interrupt(struct executor_thread *thread) {
    thread->interrupts++;
    signal_interrupt_fd(thread);
    parker_unpark(&thread->parker);
}

void executor_thread_withdraw_interrupt(void) {
    struct executor_thread *thread = executor_thread_current();
    thread->interrupts--;
    eventfd_t ignored;
    if (thread->interrupt_fd >= 0)
        eventfd_read(thread->interrupt_fd, &ignored);
    signal_interrupt_fd(thread);
}

int executor_thread_wait(int64_t deadline) {
    if (executor_interrupted())
        return -EINTR;
    if (clock_monotonic() >= deadline)
        return -ETIMEDOUT;
    parker_park(&executor_thread_current()->parker, deadline);
    return 0;
}

const char *executor_thread_name(void) {
    return adopted ? adopted->name : "caller";
}

bool executor_interrupted(void) {
    return executor_thread_current()->interrupts > 0;
}

int executor_interrupt_fd(void) {
    if (!adopted)
        return -ESRCH;
    if (adopted->interrupt_fd < 0) {
        int fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
        if (fd < 0)
            return -errno;
        adopted->interrupt_fd = fd;
        signal_interrupt_fd(adopted);
    }
    return adopted->interrupt_fd;
}

int executor_sleep(int64_t duration) {
    int64_t deadline = clock_after(clock_monotonic(), duration);
    int result;
    do
        result = executor_thread_wait(deadline);
    while (result == 0);
    return result == -ETIMEDOUT ? 0 : result;
}
