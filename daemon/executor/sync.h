/* The two ways a thread of the pool waits, both straight on futexes: a lock, and a parking spot per
 * thread. A zeroed one of either is ready. */
#pragma once

#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>

/* Sleeps while *word is `expected`, until a deadline on the monotonic clock. May return early. */
void futex_wait(atomic_uint *word, unsigned expected, int64_t deadline);
/* Does not touch *word, so its owner may have freed it. */
void futex_wake(atomic_uint *word, int count);

enum {
    LOCK_FREE,
    LOCK_HELD,
    LOCK_AWAITED
};

/* Not reentrant, and not fair. */
struct lock {
    atomic_uint word;
};

void lock_acquire_contended(struct lock *lock);

static inline bool lock_is_held(struct lock *lock) {
    return atomic_load_explicit(&lock->word, memory_order_relaxed) != LOCK_FREE;
}

static inline bool lock_try(struct lock *lock) {
    unsigned expected = LOCK_FREE;
    return atomic_compare_exchange_strong(&lock->word, &expected, LOCK_HELD);
}

static inline void lock_acquire(struct lock *lock) {
    if (!lock_try(lock))
        lock_acquire_contended(lock);
}

static inline void lock_release(struct lock *lock) {
    if (atomic_exchange(&lock->word, LOCK_FREE) == LOCK_AWAITED)
        futex_wake(&lock->word, 1);
}

/* Java's LockSupport: one thread parks, any thread grants it the permit to go on. */
struct parker {
    atomic_uint word;
};

/* May return early. */
void parker_park(struct parker *parker, int64_t deadline);
/* The first half of an unpark. If it returns true, follow it with futex_wake on the word, which
 * can wait until locks are released. */
bool parker_grant(struct parker *parker);
void parker_unpark(struct parker *parker);
