#include "daemon/executor/sync.h"

#include "daemon/base/clock.h"

#include <linux/futex.h>
#include <sys/syscall.h>
#include <unistd.h>

enum {
    PARKER_EMPTY,
    PARKER_ASLEEP,
    PARKER_GRANTED
};

#define BACKOFF_TIME 4 /* microseconds */
#define BACKOFF_TRIES 4

void futex_wait(atomic_uint *word, unsigned expected, int64_t deadline) {
    struct timespec until = clock_timespec(deadline);
    syscall(SYS_futex, word, FUTEX_WAIT_BITSET_PRIVATE, expected,
            deadline == FOREVER ? NULL : &until, NULL, FUTEX_BITSET_MATCH_ANY);
}

void futex_wake(atomic_uint *word, int count) {
    syscall(SYS_futex, word, FUTEX_WAKE_PRIVATE, count, NULL, NULL, 0);
}

/* The loser of a race keeps away from the lock for a moment. The winner then handles a run of tasks
 * out of its own cache, where retrying at once would move the queue between cores for each task,
 * and sleeping at once would cost both sides a system call. */
static void back_off(void) {
    int64_t until = clock_monotonic() + BACKOFF_TIME;
    while (clock_monotonic() < until)
        continue;
}

void lock_acquire_contended(struct lock *lock) {
    unsigned claim = LOCK_HELD;
    for (;;) {
        for (int i = 0; i < BACKOFF_TRIES; i++) {
            back_off();
            unsigned expected = LOCK_FREE;
            if (atomic_compare_exchange_strong(&lock->word, &expected, claim))
                return;
        }
        if (atomic_exchange(&lock->word, LOCK_AWAITED) == LOCK_FREE)
            return;
        futex_wait(&lock->word, LOCK_AWAITED, FOREVER);
        claim = LOCK_AWAITED; /* others may sleep behind this thread */
    }
}

void parker_park(struct parker *parker, int64_t deadline) {
    if (atomic_exchange(&parker->word, PARKER_ASLEEP) != PARKER_GRANTED)
        futex_wait(&parker->word, PARKER_ASLEEP, deadline);
    atomic_exchange(&parker->word, PARKER_EMPTY);
}

bool parker_grant(struct parker *parker) {
    return atomic_exchange(&parker->word, PARKER_GRANTED) == PARKER_ASLEEP;
}

void parker_unpark(struct parker *parker) {
    if (parker_grant(parker))
        futex_wake(&parker->word, 1);
}
