#include "daemon/jobs/job_heap.h"

static bool comes_before(struct job_heap_entry a, struct job_heap_entry b) {
    return a.key != b.key ? a.key < b.key : a.id < b.id;
}

static void put(struct job_heap *heap, size_t index, struct job_heap_entry entry) {
    heap->entries[index] = entry;
    entry.job->heap_index = index;
}

/* Moves `entry` from the gap at `index` to where it belongs. */
static void settle(struct job_heap *heap, size_t index, struct job_heap_entry entry) {
    for (; index > 0 && comes_before(entry, heap->entries[(index - 1) / 2]);
         index = (index - 1) / 2)
        put(heap, index, heap->entries[(index - 1) / 2]);
    for (size_t child; (child = 2 * index + 1) < heap->count; index = child) {
        if (child + 1 < heap->count && comes_before(heap->entries[child + 1], heap->entries[child]))
            child++;
        if (!comes_before(heap->entries[child], entry))
            break;
        put(heap, index, heap->entries[child]);
    }
    put(heap, index, entry);
}

static void resize(struct job_heap *heap) {
    heap->capacity = heap->count * 3 / 2 + 16;
    heap->entries = xrealloc(heap->entries, heap->capacity * sizeof *heap->entries);
}

void job_heap_add(struct job_heap *heap, struct job *job, int64_t key) {
    if (heap->count == heap->capacity)
        resize(heap);
    settle(heap, heap->count++, (struct job_heap_entry){key, job->id, job});
}

void job_heap_remove(struct job_heap *heap, struct job *job) {
    if (job->heap_index < --heap->count)
        settle(heap, job->heap_index, heap->entries[heap->count]);
    if (heap->capacity > 4 * heap->count + 64)
        resize(heap);
}
