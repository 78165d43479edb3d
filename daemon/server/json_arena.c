#include "daemon/server/json_arena.h"

#include "daemon/server/server.h"

static _Alignas(max_align_t) char block[32 * 1024];
static size_t used;
static bool overflowed;
static _Thread_local bool parsing;

/* jansson mishandles a failed allocation, so it never sees one. */
static void *allocate(size_t size) {
    size_t padded = (size + 7) & ~(size_t)7;
    if (!parsing)
        return xmalloc(size);
    if (padded > sizeof block - used) {
        overflowed = true;
        return xmalloc(size);
    }
    used += padded;
    return block + used - padded;
}

static void release(void *memory) {
    if ((uintptr_t)memory - (uintptr_t)block >= sizeof block)
        free(memory);
}

void server_set_up_json(void) {
    json_set_alloc_funcs(allocate, release);
    json_object_seed(0);
}

json_t *json_arena_read(struct slice text, json_error_t *error, bool *too_large) {
    used = 0;
    overflowed = false;
    parsing = true;
    json_t *tree = json_read(text, error, too_large);
    parsing = false;
    return tree;
}

void json_arena_release(json_t *tree) {
    if (overflowed)
        json_decref(tree);
}
