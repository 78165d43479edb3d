/* The inputs of a bulk run that are in memory: from their reading until they are accounted for and
 * no longer waited for. Replies come in any order, and the account is given in the lines' order. */
#pragma once

#include "daemon/cli/lines.h"
#include "daemon/cli/progress.h"
#include "daemon/cli/tally.h"
#include "proto/limits.h"

#include <uthash.h>

enum {
    /* Each may have a `wait` and a `cancel` open. */
    INPUTS_MAX_HELD = LIMIT_OPEN_REQUESTS / 4,
    INPUTS_MAX_BYTES = 16 * MIB,
};

struct input {
    int64_t line;
    enum fate fate;
    bool settled, reported; /* its fate is final; it is in the tally */
    int64_t running_job;    /* while it is waited for */
    char *printout;         /* held until the earlier inputs' are out */
    UT_hash_handle hh;
    struct input *prev, *next; /* among those put back */
    size_t size;
    char text[];
};

/* The caller sets `lines.separator` and zeroes the rest. */
struct inputs {
    struct lines lines;
    struct input *held;       /* by line, and in that order */
    struct input *unreported; /* the first such */
    struct input *put_back;
    int64_t read;
    size_t held_bytes;
};

/* The next one to send: one that was put back, or else a new one. NULL if there is none right now.
 * It sets `*needs_stdin` if that is because stdin is silent. */
struct input *inputs_next(struct inputs *inputs, bool *needs_stdin);
void inputs_put_back(struct inputs *inputs, struct input *input);
/* Settles those that were put back, since they will not be sent again. */
void inputs_give_up(struct inputs *inputs);

struct input *inputs_find(const struct inputs *inputs, int64_t line);
/* The earlier ones follow through `hh.prev`. */
struct input *inputs_newest(const struct inputs *inputs);
/* Its job has ended. This may free it. */
void inputs_end_wait(struct inputs *inputs, struct input *input);
/* Prints and tallies the inputs up to the first that is not settled, or all. This may free them. */
void inputs_report(struct inputs *inputs, struct tally *tally, struct progress *progress, bool all);
/* Once all are reported. */
void inputs_free(struct inputs *inputs);
