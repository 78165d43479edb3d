#include "daemon/server/peer.h"

#include <inttypes.h>
#include <unistd.h>

bool peer_identify(struct peer *peer, int fd) {
    struct ucred credentials;
    socklen_t size = sizeof credentials;
    if (getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &credentials, &size) < 0)
        return false;
    /* Asking with no room gives the size needed. */
    size = 0;
    getsockopt(fd, SOL_SOCKET, SO_PEERGROUPS, NULL, &size);
    gid_t *groups = xmalloc(size + sizeof *groups);
    groups[0] = credentials.gid;
    if (size && getsockopt(fd, SOL_SOCKET, SO_PEERGROUPS, groups + 1, &size) < 0)
        size = 0;
    *peer = (struct peer){credentials.uid, groups, 1 + size / sizeof *groups,
                          credentials.uid == 0 || credentials.uid == geteuid()};
    return true;
}

void peer_free(struct peer *peer) {
    free(peer->groups);
}

bool peer_may_run(const struct peer *peer, const struct task_config *task) {
    const struct task_allow *allow = &task->allow;
    if (peer->is_admin)
        return true;
    if (!allow->given)
        return (task->user ? task->user->uid : geteuid()) != 0;
    for (size_t i = 0; i < allow->user_count; i++)
        if (allow->users[i] == peer->uid)
            return true;
    for (size_t i = 0; i < allow->group_count; i++)
        for (size_t held = 0; held < peer->group_count; held++)
            if (allow->groups[i] == peer->groups[held])
                return true;
    return false;
}

bool peer_find_job(const struct peer *peer, struct jobs *jobs, int64_t id, enum reader_depth depth,
                   struct job_view *view, struct rpc_error *error) {
    return jobs_find(jobs, id, depth, view, error) &&
           (peer->is_admin || view->record.uid == peer->uid ||
            rpc_fail(error, RPC_FORBIDDEN, "job %" PRId64 " is not yours; ask an administrator",
                     id));
}
