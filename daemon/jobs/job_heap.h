/* Waiting jobs, smallest key first and then oldest first. A job is in one heap at most. */
#pragma once

#include "daemon/jobs/job.h"

struct job_heap_entry {
    int64_t key, id;
    struct job *job;
};

struct job_heap {
    struct job_heap_entry *entries;
    size_t count, capacity;
};

void job_heap_add(struct job_heap *heap, struct job *job, int64_t key);
void job_heap_remove(struct job_heap *heap, struct job *job);

/* For a heap of bare ids, of jobs that need not be in memory. */
void job_heap_add_id(struct job_heap *heap, int64_t id);
int64_t job_heap_take_id(struct job_heap *heap);

static inline struct job *job_heap_first(const struct job_heap *heap) {
    return heap->count ? heap->entries[0].job : NULL;
}
