/* Tasks by priority, and in order of arrival within one. The caller does the locking.
 *
 * The queue is a list of blocks in the order they will be served. A block holds tasks of one
 * priority, a pointer each, and has a range of tickets, one per slot. Adding and taking touch only
 * a block; a tree of the blocks finds the place of a priority or ticket in O(log n). */
#pragma once

#include "daemon/executor/executor.h"

#include <sys/queue.h>

struct task_block {
    TAILQ_ENTRY(task_block) link;
    executor_ticket first_ticket;
    int32_t priority;
    uint8_t head, tail, capacity, size;
    struct executor_task *slots[]; /* NULL where a task was removed */
};

struct task_queue {
    int64_t size;
    TAILQ_HEAD(task_blocks, task_block) blocks; /* none is empty, unless it is the only one */
    struct task_block *last_used;
    void *tree;
    executor_ticket next_ticket;
};

void task_queue_init(struct task_queue *queue);
/* The queue must be empty. */
void task_queue_destroy(struct task_queue *queue);

/* The queue must not be empty. */
struct executor_task *task_queue_take_oldest_of_lowest(struct task_queue *queue);

bool task_queue_remove_ticket(struct task_queue *queue, const struct executor_task *task,
                              int32_t priority, executor_ticket ticket);

/* Goes through the queue in order and copies to `found` up to `limit` tasks that match; a NULL
 * `match` accepts all. Returns how many. */
typedef bool task_match(struct executor_task *task, const void *context);
enum task_queue_action {
    TASK_QUEUE_KEEP,
    TASK_QUEUE_REMOVE
};
size_t task_queue_select(struct task_queue *queue, task_match *match, const void *context,
                         enum task_queue_action action, struct executor_task **found, size_t limit);

/* Tasks that stood together at the head of the queue. */
struct task_run {
    int32_t priority;
    executor_ticket first_ticket;
    size_t count;
    struct executor_task *tasks[EXECUTOR_MOST_BORROWED];
};

void task_queue_take_run(struct task_queue *queue, executor_task_filter *wanted, void *context,
                         size_t most, struct task_run *run);
/* Moves the run's tasks from index `first` on back to where they were. */
void task_queue_put_back(struct task_queue *queue, struct task_run *run, size_t first);

/* The rest is inline, because it runs for every task with the main lock held. */

struct task_block *task_block_open(struct task_queue *queue, int32_t priority);
void task_block_free(struct task_queue *queue, struct task_block *block);

static inline bool task_block_accepts(const struct task_block *block, int32_t priority) {
    return block && block->priority == priority && block->tail < block->capacity;
}

/* The last block is kept as a spare, or a queue that is mostly empty would allocate per task. */
static inline void task_block_forget(struct task_queue *queue, struct task_block *block) {
    queue->size--;
    if (--block->size == 0 && queue->size > 0)
        task_block_free(queue, block);
}

static inline struct executor_task *task_block_take(struct task_queue *queue,
                                                    struct task_block *block) {
    struct executor_task *task;
    do
        task = block->slots[block->head++];
    while (!task);
    task_block_forget(queue, block);
    return task;
}

/* Tickets are never 0 and never repeat. */
static inline executor_ticket task_queue_add(struct task_queue *queue, struct executor_task *task,
                                             int32_t priority) {
    if (!task_block_accepts(queue->last_used, priority))
        queue->last_used = task_block_open(queue, priority);
    struct task_block *block = queue->last_used;
    queue->size++;
    block->size++;
    block->slots[block->tail] = task;
    return block->first_ticket + block->tail++;
}

/* The queue must not be empty. */
static inline struct executor_task *task_queue_take(struct task_queue *queue) {
    return task_block_take(queue, TAILQ_FIRST(&queue->blocks));
}
