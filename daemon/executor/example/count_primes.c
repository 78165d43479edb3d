/* Counts the primes below a million on four threads, with the executor library alone. */
#include "daemon/base/clock.h"
#include "daemon/executor/future.h"

#include <stdio.h>

#define PARTS 10
#define PART_SIZE 100000

struct part {
    int first, primes;
};

static bool is_prime(int number) {
    for (int divisor = 2; divisor * divisor <= number; divisor++)
        if (number % divisor == 0)
            return false;
    return number > 1;
}

static bool count_primes(void *argument, void **result) {
    struct part *part = argument;
    for (int number = part->first; number < part->first + PART_SIZE; number++)
        part->primes += is_prime(number);
    *result = &part->primes;
    return true;
}

int main(void) {
    struct executor_settings settings = {
        .core_size = 4, .max_size = 4, .queue_capacity = 2, .policy = EXECUTOR_CALLER_RUNS};
    struct executor *pool;
    if (executor_new(&settings, NULL, &pool) < 0)
        return 1;

    struct part parts[PARTS];
    struct executor_future *futures[PARTS];
    for (int i = 0; i < PARTS; i++) {
        parts[i] = (struct part){.first = i * PART_SIZE};
        futures[i] = executor_submit(pool, (struct executor_call){count_primes, &parts[i], NULL});
    }

    int total = 0;
    for (int i = 0; i < PARTS; i++) {
        void *primes;
        if (executor_future_get(futures[i], FOREVER, &primes) == EXECUTOR_FUTURE_SUCCEEDED)
            total += *(int *)primes;
        executor_future_free(futures[i]);
    }
    executor_free(pool);
    printf("%d primes\n", total);
    return 0;
}
