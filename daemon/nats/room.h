/* How many more jobs the daemon could start at once, and the pulls that ask for just those.
 *
 * Hold room_lock for every call but room_survey, and to use a task's fields. */
#pragma once

#include "daemon/nats/link.h"

#include <pthread.h>
#include <uthash.h>

struct room_pool;

/* Never freed, since a reload may bring the task back. */
struct room_task {
    char *name;
    char *inbox; /* where its pulls are answered */
    struct room_pool *pool;
    bool offered;       /* the daemon has it and lets us run it */
    bool configured;    /* its consumer has had our settings and `definition` */
    bool bound;         /* its consumer is believed to exist */
    json_t *definition; /* as the daemon's `tasks` gives it */
    int limit, busy;
    int pulls;                /* unanswered */
    int64_t unanswered_since; /* or 0 */
    int64_t backlog;          /* jobs in the queue, as far as we know */
    json_t *counts;           /* of the outcomes recorded here, by state */
    UT_hash_handle hh;
};

extern pthread_mutex_t room_lock;
extern struct room_task *room_tasks;
/* Nothing is pulled from a daemon that has just appeared until this is cleared. */
extern bool room_daemon_is_new;

/* The start of every task's inbox; the rest is the token of its name. Set before any call. */
extern const char *room_inbox;

/* Asks the daemon for its tasks and load, unless it has just been asked. */
void room_survey(void);
bool room_daemon_is_up(void);
/* The daemon's stats of its pools, or NULL. Borrowed. */
json_t *room_pool_stats(void);
struct room_task *room_find(const char *name);

/* Reserves a worker, which room_release gives back. NULL if none is free. */
struct room_pool *room_take(struct room_task *task);
void room_release(struct room_task *task, struct room_pool *pool);
/* Sends the pulls that are due. */
void room_fill(void);
void room_close(void);
