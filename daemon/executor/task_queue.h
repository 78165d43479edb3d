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

/* Tickets are never 0 and never repeat. */
executor_ticket task_queue_add(struct task_queue *queue, struct executor_task *task,
                               int32_t priority);
/* These two need a queue that is not empty. */
struct executor_task *task_queue_take(struct task_queue *queue);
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
