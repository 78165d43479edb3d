/* Allocation that never returns NULL. With jobs safe on disk, a restart is the sound answer to an
 * exhausted heap; carrying on with half-built state is not. */
#pragma once

#include <stddef.h>
#include <stdlib.h>

#define ARRAY_SIZE(array) (sizeof(array) / sizeof((array)[0]))
#define CONTAINER_OF(pointer, type, member) ((type *)((char *)(pointer)-offsetof(type, member)))
#define PRINTF_LIKE(at) __attribute__((format(printf, at, (at) + 1)))
#define AUTO_FREE __attribute__((cleanup(auto_free)))

void *xmalloc(size_t size) __attribute__((malloc, returns_nonnull));
void *xcalloc(size_t count, size_t size) __attribute__((malloc, returns_nonnull));
void *xrealloc(void *memory, size_t size) __attribute__((returns_nonnull));
char *xstrdup(const char *text) __attribute__((malloc, returns_nonnull));
/* The copy is followed by a NUL. */
char *xmemdup(const void *data, size_t size) __attribute__((malloc, returns_nonnull));
char *xasprintf(const char *format, ...) PRINTF_LIKE(1) __attribute__((returns_nonnull));

static inline void auto_free(void *pointer) {
    free(*(void **)pointer);
}
