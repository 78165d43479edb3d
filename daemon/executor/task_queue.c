#include "daemon/executor/task_queue.h"

#include "daemon/base/alloc.h"

#include <search.h>
#include <string.h>
#include <sys/param.h>

/* A priority's blocks start small, so that many priorities cost little, and then double. */
#define SMALLEST_BLOCK 1
#define LARGEST_BLOCK 128

static int compare_place(int32_t priority, executor_ticket ticket, const struct task_block *block) {
    if (priority != block->priority)
        return priority > block->priority ? -1 : 1;
    return (ticket > block->first_ticket) - (ticket < block->first_ticket);
}

static int compare_blocks(const void *left, const void *right) {
    const struct task_block *block = left;
    return compare_place(block->priority, block->first_ticket, right);
}

struct probe {
    int32_t priority;
    executor_ticket ticket;
    struct task_block **floor;
};

/* tfind reports exact matches only, but on its way it passes the nearest block before the key. */
static int compare_probe(const void *key, const void *block) {
    const struct probe *probe = key;
    int order = compare_place(probe->priority, probe->ticket, block);
    if (order >= 0)
        *probe->floor = (struct task_block *)block;
    return order;
}

/* The last block that starts at or before this place, or NULL. */
static struct task_block *find_floor(struct task_queue *queue, int32_t priority,
                                     executor_ticket ticket) {
    struct task_block *floor = NULL;
    tfind(&(struct probe){priority, ticket, &floor}, &queue->tree, compare_probe);
    return floor;
}

void task_block_free(struct task_queue *queue, struct task_block *block) {
    if (queue->last_used == block)
        queue->last_used = NULL;
    TAILQ_REMOVE(&queue->blocks, block, link);
    tdelete(block, &queue->tree, compare_blocks);
    free(block);
}

static void free_spare_block(struct task_queue *queue) {
    if (queue->size == 0 && !TAILQ_EMPTY(&queue->blocks))
        task_block_free(queue, TAILQ_FIRST(&queue->blocks));
}

static struct task_block *insert_block(struct task_queue *queue, struct task_block *before,
                                       int32_t priority, executor_ticket first_ticket,
                                       int capacity) {
    struct task_block *block = xmalloc(sizeof *block + capacity * sizeof(struct executor_task *));
    *block = (struct task_block){
        .first_ticket = first_ticket, .priority = priority, .capacity = capacity};
    if (before)
        TAILQ_INSERT_AFTER(&queue->blocks, before, block, link);
    else
        TAILQ_INSERT_HEAD(&queue->blocks, block, link);
    if (!tsearch(block, &queue->tree, compare_blocks))
        abort(); /* out of memory, as in xmalloc */
    return block;
}

struct task_block *task_block_open(struct task_queue *queue, int32_t priority) {
    free_spare_block(queue);
    struct task_block *before = find_floor(queue, priority, UINT64_MAX);
    if (task_block_accepts(before, priority))
        return before;

    int capacity = queue->size == 0 ? LARGEST_BLOCK : SMALLEST_BLOCK;
    if (before && before->priority == priority)
        capacity = MIN(2 * before->capacity, LARGEST_BLOCK);
    queue->next_ticket += capacity;
    return insert_block(queue, before, priority, queue->next_ticket - capacity, capacity);
}

void task_queue_init(struct task_queue *queue) {
    *queue = (struct task_queue){.next_ticket = 1};
    TAILQ_INIT(&queue->blocks);
}

void task_queue_destroy(struct task_queue *queue) {
    free_spare_block(queue);
}

struct executor_task *task_queue_take_oldest_of_lowest(struct task_queue *queue) {
    int32_t lowest = TAILQ_LAST(&queue->blocks, task_blocks)->priority;
    struct task_block *higher = find_floor(queue, lowest, 0);
    return task_block_take(queue, higher ? TAILQ_NEXT(higher, link) : TAILQ_FIRST(&queue->blocks));
}

bool task_queue_remove_ticket(struct task_queue *queue, const struct executor_task *task,
                              int32_t priority, executor_ticket ticket) {
    struct task_block *block = find_floor(queue, priority, ticket);
    if (!block || block->priority != priority)
        return false;
    uint64_t slot = ticket - block->first_ticket;
    if (slot < block->head || slot >= block->tail || block->slots[slot] != task)
        return false;
    block->slots[slot] = NULL;
    task_block_forget(queue, block);
    return true;
}

size_t task_queue_select(struct task_queue *queue, task_match *match, const void *context,
                         enum task_queue_action action, struct executor_task **found,
                         size_t limit) {
    size_t count = 0;
    struct task_block *next;
    for (struct task_block *block = TAILQ_FIRST(&queue->blocks); block && count < limit;
         block = next) {
        next = TAILQ_NEXT(block, link);
        /* Counts the tasks down, because removing the last one frees the block. */
        for (int slot = block->head, left = block->size; left > 0 && count < limit; slot++) {
            struct executor_task *task = block->slots[slot];
            if (!task)
                continue;
            left--;
            if (match && !match(task, context))
                continue;
            found[count++] = task;
            if (action == TASK_QUEUE_REMOVE) {
                block->slots[slot] = NULL;
                task_block_forget(queue, block);
            }
        }
    }
    return count;
}

void task_queue_take_run(struct task_queue *queue, executor_task_filter *wanted, void *context,
                         size_t most, struct task_run *run) {
    run->count = 0;
    if (queue->size == 0)
        return;
    struct task_block *block = TAILQ_FIRST(&queue->blocks);
    run->priority = block->priority;
    run->first_ticket = block->first_ticket + block->head;
    /* Within one block and up to a gap, so that the tickets are consecutive. */
    for (most = MIN(most, block->size); run->count < most; run->count++) {
        if (!block->slots[block->head] || !wanted(block->slots[block->head], context))
            break;
        run->tasks[run->count] = task_block_take(queue, block);
    }
}

/* Gives up the tickets of the slots already served. No other block lies among those. */
static void drop_served_slots(struct task_block *block) {
    memmove(block->slots, block->slots + block->head,
            (block->tail - block->head) * sizeof(struct executor_task *));
    block->first_ticket += block->head;
    block->capacity -= block->head;
    block->tail -= block->head;
    block->head = 0;
}

void task_queue_put_back(struct task_queue *queue, struct task_run *run, size_t first) {
    executor_ticket ticket = run->first_ticket + first;
    int count = (int)(run->count - first);
    free_spare_block(queue);
    struct task_block *before = find_floor(queue, run->priority, ticket);
    if (before && before->priority == run->priority &&
        ticket < before->first_ticket + before->head) {
        drop_served_slots(before);
        before = TAILQ_PREV(before, task_blocks, link);
    }
    struct task_block *block = insert_block(queue, before, run->priority, ticket, count);
    memcpy(block->slots, run->tasks + first, count * sizeof(struct executor_task *));
    block->tail = block->size = count;
    queue->size += count;
    run->count = first;
}
