/* What java.lang.Thread gives the pool: a name, a parking spot and interruption. */
#pragma once

#include "daemon/executor/executor.h"
#include "daemon/executor/sync.h"

struct executor_thread {
    struct parker parker;
    atomic_int interrupts;   /* a count, so that withdrawing a cancel's leaves shutdown_now's */
    atomic_int interrupt_fd; /* -1 until it is asked for */
    char *name;              /* NULL on a thread that is no worker */
    int name_prefix_size;
};

void executor_thread_init(struct executor_thread *thread, const char *prefix, uint64_t number);
void executor_thread_destroy(struct executor_thread *thread);
/* The thread factory. Returns 0 or a negative errno value. */
int executor_thread_start(const struct executor_hooks *hooks, size_t stack_size,
                          void *(*body)(void *), void *argument);
/* A new thread calls this first, and executor_thread_destroy last. */
void executor_thread_adopt(struct executor_thread *thread);

/* Any thread has one. */
struct executor_thread *executor_thread_current(void);
/* The caller makes sure that the thread has not ended. */
void executor_thread_interrupt(struct executor_thread *thread);
/* Takes back one interrupt of the calling thread. */
void executor_thread_withdraw_interrupt(void);
/* Parks the calling thread once. Returns 0, or without parking -EINTR or -ETIMEDOUT. */
int executor_thread_wait(int64_t deadline);
