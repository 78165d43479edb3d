#include "daemon/runner/burst.h"

#include "daemon/runner/descriptors.h"
#include "daemon/runner/outcome.h"

#include <fcntl.h>
#include <stdio.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <unistd.h>

struct burst_board *burst_map(int fd) {
    void *board = mmap(NULL, sizeof(struct burst_board), PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    return board == MAP_FAILED ? NULL : board;
}

int burst_open(struct burst *burst) {
    burst_close(burst);
    int fd = memfd_create("burst", MFD_CLOEXEC | MFD_ALLOW_SEALING);
    /* Sealed, or a plugin that truncated it would fault the daemon. */
    if (fd >= 0 && (ftruncate(fd, sizeof *burst->board) < 0 ||
                    fcntl(fd, F_ADD_SEALS, F_SEAL_SHRINK) < 0 || !(burst->board = burst_map(fd))))
        fd_close(&fd);
    return fd;
}

void burst_close(struct burst *burst) {
    if (burst->board)
        munmap(burst->board, sizeof *burst->board);
    *burst = (struct burst){0};
}

void burst_begin(struct burst *burst) {
    burst->board->current = 0;
}

void burst_end(struct burst *burst, int followers) {
    int current = atomic_exchange(&burst->board->current, -1);
    *burst = (struct burst){burst->board, MIN(MAX(current, 0), followers), .under_way = true};
}

static bool fits_board(struct reply_header header) {
    return header.size <= sizeof((struct burst_reply){0}.data) && header.kind >= REPLY_DONE &&
           header.kind <= REPLY_ERROR;
}

bool burst_take_reply(struct burst *burst, struct run_outcome *outcome) {
    if (burst->taken == burst->answered)
        return false;
    /* A copy, since the plugin can write to the board at any time. */
    struct burst_reply reply = burst->board->replies[burst->taken++];
    if (fits_board(reply.header))
        reply_apply((struct reply){reply.header.kind, {reply.data, reply.header.size}}, outcome);
    else
        outcome_fail(outcome, RUN_ERROR, "the plugin wrote over memory that is jobpool's");
    return true;
}

static bool holds_output(int fd) {
    int unread;
    return ioctl(fd, FIONREAD, &unread) < 0 || unread > 0;
}

bool burst_post_reply(struct burst_board *board, int index, struct reply reply) {
    struct reply_header header = {reply.kind, reply.data.size};
    fflush(stdout);
    if (!board || !fits_board(header) || holds_output(STDOUT_FILENO) || holds_output(STDERR_FILENO))
        return false;
    board->replies[index].header = header;
    memcpy(board->replies[index].data, reply.data.data, reply.data.size);
    return atomic_compare_exchange_strong(&board->current, &index, index + 1);
}
