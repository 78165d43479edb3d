#include "daemon/store/tallies.h"

#include "daemon/store/schema.h"

struct tally_key {
    int64_t origin, state, block;
};

static unsigned hash_key(const struct tally_key *key) {
    return (unsigned)(key->origin * 7919 + key->block * JOB_STATES + key->state);
}

#define HASH_FUNCTION(key, size, hash) ((hash) = hash_key(key))
#include <uthash.h>

struct tally_change {
    struct tally_key key;
    int64_t count, size, oldest_end;
    UT_hash_handle hh;
};

void tallies_load(struct tallies *tallies, struct database *database) {
    tallies->history_size = database_run(database, "SELECT coalesce(sum(size), 0) FROM tallies");
}

void tallies_count(struct tallies *tallies, struct tallied_job job, int sign) {
    struct tally_key key = {job.origin, job.state, job.id / SCHEMA_BLOCK_IDS};
    struct tally_change *change;
    HASH_FIND(hh, tallies->changes, &key, sizeof key, change);
    if (!change) {
        change = xmalloc(sizeof *change);
        *change = (struct tally_change){.key = key};
        HASH_ADD(hh, tallies->changes, key, sizeof key, change);
    }
    change->count += sign;
    if (!job_state_is_final(job.state))
        return;
    change->size += sign * job.size;
    tallies->history_change += sign * job.size;
    if (sign > 0 && (!change->oldest_end || job.ended_at < change->oldest_end))
        change->oldest_end = job.ended_at;
}

void tallies_write(struct tallies *tallies, struct database *database) {
    struct tally_change *change = tallies->changes;
    HASH_CLEAR(hh, tallies->changes);
    for (struct tally_change *next; change; change = next) {
        struct tally_key key = change->key;
        if (change->count || change->size)
            database_run(database,
                         "INSERT INTO tallies VALUES (?, ?, ?, ?, ?, ?) ON CONFLICT DO UPDATE "
                         "SET count = count + excluded.count, size = size + excluded.size",
                         key.origin, key.state, key.block, change->count, change->size,
                         change->oldest_end);
        if (change->count < 0)
            database_run(database,
                         "DELETE FROM tallies "
                         "WHERE origin = ? AND state = ? AND block = ? AND count <= 0",
                         key.origin, key.state, key.block);
        next = change->hh.next;
        free(change);
    }
}

bool tallies_commit(struct tallies *tallies, struct database *database) {
    tallies_write(tallies, database);
    bool committed = database_commit(database);
    if (committed)
        tallies->history_size += tallies->history_change;
    tallies->history_change = 0;
    return committed;
}
