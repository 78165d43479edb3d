/* Who is at the other end of a connection, and what they may do. */
#pragma once

#include "daemon/jobs/jobs.h"

struct peer {
    uid_t uid;
    gid_t *groups; /* the primary one too */
    size_t group_count;
    bool is_admin;
};

bool peer_identify(struct peer *peer, int fd);
void peer_free(struct peer *peer);

bool peer_may_run(const struct peer *peer, const struct task_config *task);
/* jobs_find, for a job that the peer may see. */
bool peer_find_job(const struct peer *peer, struct jobs *jobs, int64_t id, enum reader_depth depth,
                   struct job_view *view, struct rpc_error *error);

/* The only user whose jobs the peer may see, or -1. */
static inline int64_t peer_visible_uid(const struct peer *peer) {
    return peer->is_admin ? -1 : (int64_t)peer->uid;
}
