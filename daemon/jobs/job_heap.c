#include "daemon/jobs/job_heap.h"

static bool comes_before(struct job_heap_entry a, struct job_heap_entry b) {
    return a.key != b.key ? a.key < b.key : a.id < b.id;
}

static void put(struct job_heap *heap, size_t index, struct job_heap_entry entry) {
    heap->entries[index] = entry;
    if (entry.job)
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

static void add(struct job_heap *heap, struct job_heap_entry entry) {
    if (heap->count == heap->capacity)
        resize(heap);
    settle(heap, heap->count++, entry);
}

static void remove_at(struct job_heap *heap, size_t index) {
    if (index < --heap->count)
        settle(heap, index, heap->entries[heap->count]);
    if (heap->capacity > 4 * heap->count + 64)
        resize(heap);
}

void job_heap_add(struct job_heap *heap, struct job *job, int64_t key) {
    add(heap, (struct job_heap_entry){key, job->id, job});
}

void job_heap_remove(struct job_heap *heap, struct job *job) {
    remove_at(heap, job->heap_index);
}

void job_heap_add_id(struct job_heap *heap, int64_t id) {
    add(heap, (struct job_heap_entry){.id = id});
}

int64_t job_heap_take_id(struct job_heap *heap) {
    int64_t id = heap->entries[0].id;
    remove_at(heap, 0);
    return id;
}
