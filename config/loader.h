/* The state of one load, private to config/: where in the file it is, and who owns what it makes.
 * A function that returns false or NULL has reported why, and the load ends there. */
#pragma once

#include "config/config.h"

struct loader {
    struct config *config; /* NULL during `tune` */
    struct buffer *error;
    const char *file; /* as the user named it; NULL during `tune` */
    const char *folder;
    int line;
    struct buffer key; /* such as tasks.report.timeout */

    const struct task_user *user; /* of the task being read: whose home `~` is */
    struct buffer known_users;    /* struct task_user *, each looked up once */
    json_t *pool_indexes;         /* by name */
    size_t pattern_bytes;
};

struct loader_place {
    int line;
    size_t key_size;
};

/* Steps into a key, and returns the place to go back to. */
struct loader_place loader_enter(struct loader *loader, const char *key, int line);
void loader_leave(struct loader *loader, struct loader_place place);

/* Reports "FILE:LINE: KEY: message" with invisible characters escaped, and returns false. */
bool loader_fail(struct loader *loader, const char *format, ...) PRINTF_LIKE(2);

/* These hand memory, or a reference, to the config. */
void *loader_keep(struct loader *loader, void *block);
void *loader_array(struct loader *loader, size_t count, size_t size);
char *loader_copy(struct loader *loader, const char *text);
json_t *loader_keep_json(struct loader *loader, json_t *value);

/* `text` as an absolute path: `~` is expanded, and the rest is relative to the config's folder. */
char *loader_path(struct loader *loader, const char *text);
