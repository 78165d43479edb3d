#include "daemon/store/checkpoint.h"

/* A short log is soon reused, which makes syncs cheaper. But after large commits it would be folded
 * into the database each time, and so every page written twice. */
enum {
    LEAST_FRAMES = 1000,
    MOST_FRAMES = 7000,
    LEAST_COMMITS = 16
};

static int after_commit(void *commits_since, sqlite3 *handle, const char *name, int frames) {
    int *commits = commits_since;
    if (frames >= (++*commits < LEAST_COMMITS ? MOST_FRAMES : LEAST_FRAMES)) {
        sqlite3_wal_checkpoint(handle, name);
        *commits = 0;
    }
    return SQLITE_OK;
}

void checkpoint_when_due(sqlite3 *handle, int *commits_since) {
    sqlite3_wal_hook(handle, after_commit, commits_since);
}
