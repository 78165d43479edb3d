#include "daemon/executor/task_queue.h"
#include "tests/unit/executor/fixture.h"

#include <string.h>

#define MODEL_SIZE 600
#define MANY 100000

static struct entry {
    struct executor_task task;
    int32_t priority;
    executor_ticket ticket;
} entries[MANY];
static struct task_queue queue;

/* What the queue should be: a sorted array. */
static struct entry *model[MODEL_SIZE];
static int model_size;

static void add(struct entry *entry, int32_t priority) {
    entry->priority = priority;
    entry->ticket = task_queue_add(&queue, &entry->task, priority);
}

static bool remove_entry(const struct entry *entry) {
    return task_queue_remove_ticket(&queue, &entry->task, entry->priority, entry->ticket);
}

static void model_add(struct entry *entry) {
    int at = model_size++;
    for (; at > 0 && model[at - 1]->priority < entry->priority; at--)
        model[at] = model[at - 1];
    model[at] = entry;
}

static struct entry *model_take(int at) {
    struct entry *entry = model[at];
    memmove(&model[at], &model[at + 1], (--model_size - at) * sizeof(struct entry *));
    return entry;
}

static bool any_task(struct executor_task *task, void *context) {
    (void)task, (void)context;
    return true;
}

/* As several workers would: each takes a run, and they give back in any order. */
static bool take_runs_and_put_some_back(unsigned *seed) {
    struct task_run runs[3];
    size_t keep[3];
    bool right = true;
    for (int i = 0, at = 0; i < 3; i++) {
        task_queue_take_run(&queue, any_task, NULL, rand_r(seed) % 8, &runs[i]);
        keep[i] = rand_r(seed) % 2 ? 0 : rand_r(seed) % (runs[i].count + 1);
        for (size_t n = 0; n < runs[i].count; n++)
            right &= runs[i].tasks[n] == &(n < keep[i] ? model_take(at) : model[at++])->task;
    }
    for (int turn = 0, i = rand_r(seed) % 3, step = 1 + rand_r(seed) % 2; turn < 3;
         turn++, i = (i + step) % 3)
        if (keep[i] < runs[i].count)
            task_queue_put_back(&queue, &runs[i], keep[i]);
    return right;
}

static bool take_something(unsigned *seed) {
    int at = 0;
    switch (rand_r(seed) % 4) {
    case 3:
        return take_runs_and_put_some_back(seed);
    case 0:
        return task_queue_take(&queue) == &model[0]->task && !remove_entry(model_take(0));
    case 1:
        while (model[at]->priority != model[model_size - 1]->priority)
            at++;
        return task_queue_take_oldest_of_lowest(&queue) == &model_take(at)->task;
    default:
        at = rand_r(seed) % model_size;
        return remove_entry(model[at]) && !remove_entry(model_take(at));
    }
}

static bool matches_model(void) {
    struct executor_task *found[MODEL_SIZE];
    int count = task_queue_select(&queue, NULL, NULL, TASK_QUEUE_KEEP, found, MODEL_SIZE);
    bool same = count == model_size && queue.size == model_size;
    for (int i = 0; same && i < count; i++)
        same = found[i] == &model[i]->task;
    return same;
}

START_TEST(behaves_as_a_sorted_array) {
    task_queue_init(&queue);
    for (unsigned round = 0; round < 40; round++) {
        unsigned seed = round;
        int priorities = 1 + round % 5 * (round % 7), used = 0;
        while (used < 2000 || model_size > 0) {
            bool adding = used < 2000 && rand_r(&seed) % 100 < 45 + (int)round;
            if (model_size == 0 || (adding && model_size < MODEL_SIZE)) {
                add(&entries[used], rand_r(&seed) % priorities - 2);
                model_add(&entries[used++]);
            } else if (!take_something(&seed)) {
                ck_abort_msg("round %u: the wrong task came out", round);
            }
            if (used % 16 == 0 && !matches_model())
                ck_abort_msg("round %u: the queue differs", round);
        }
    }
    task_queue_destroy(&queue);
}
END_TEST

static size_t block_bytes(void) {
    size_t bytes = 0;
    struct task_block *block;
    TAILQ_FOREACH (block, &queue.blocks, link)
        bytes += sizeof *block + block->capacity * sizeof(struct executor_task *);
    return bytes;
}

START_TEST(many_removals_give_the_memory_back) {
    static const int priority_counts[] = {1, 10, MANY};
    for (size_t i = 0; i < ARRAY_SIZE(priority_counts); i++) {
        task_queue_init(&queue);
        for (int n = 0; n < MANY; n++)
            add(&entries[n], n % priority_counts[i]);
        ck_assert_uint_le(block_bytes(), (priority_counts[i] < MANY ? 9 : 48) * MANY);
        int removed = 0;
        for (int64_t n = 0; n < MANY; n++)
            removed += remove_entry(&entries[n * 7919 % MANY]);
        ck_assert_int_eq(removed, MANY);
        ck_assert_uint_le(block_bytes(), 2048);
        task_queue_destroy(&queue);
    }
}
END_TEST

Suite *test_suite(void) {
    return pool_suite(
        "executor queue",
        (const TTest *[]){behaves_as_a_sorted_array, many_removals_give_the_memory_back, NULL});
}
