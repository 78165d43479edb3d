/* Several quick jobs in one trip to a plugin host, because a trip's two context switches cost more
 * than all else that such a job needs.
 *
 * The worker sends its job and some followers in one write. The host leaves the reply to each
 * quick, silent job in shared memory and moves on to the next. The burst ends at the first job that
 * is not quick or not silent, or at the last; that job's reply, output, hang or crash takes the
 * usual way. One atomic word settles which job that is, so the followers after it never start
 * there, and go back to the queue. */
#pragma once

#include "daemon/runner/reply.h"

#include <stdatomic.h>

struct burst_board {
    atomic_int
        current; /* the index of the host's job; negative once the worker has ended the burst */
    struct burst_reply {
        struct reply_header header;
        char data[248];
    } replies[RUN_MOST_FOLLOWERS];
};

/* The worker's side. A zeroed one has no board yet. */
struct burst {
    struct burst_board *board;
    int answered, taken; /* replies on the board, and how many of them have gone to their jobs */
    bool under_way;      /* the job after those is already with the host */
};

/* Makes a new board, and returns the descriptor for the host or -1. */
int burst_open(struct burst *burst);
void burst_close(struct burst *burst);
/* Before the jobs are sent; and once the host has spoken or has had long enough. */
void burst_begin(struct burst *burst);
void burst_end(struct burst *burst, int followers);
/* False if the next job's reply is not on the board. */
bool burst_take_reply(struct burst *burst, struct run_outcome *outcome);

/* The host's side. */
struct burst_board *burst_map(int fd);
/* Whether the reply is on the board, in which case the next job is to start. */
bool burst_post_reply(struct burst_board *board, int index, struct reply reply);
