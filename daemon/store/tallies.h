/* Gathers a transaction's changes to the `tallies` table, so that each row is written once. */
#pragma once

#include "daemon/store/database.h"

/* A job's row, as far as the tallies care. */
struct tallied_job {
    int64_t id, origin, state, size, ended_at;
};

struct tallies {
    struct tally_change *changes;
    int64_t history_size; /* of the finished jobs, as of the last commit */
    int64_t history_change;
};

void tallies_load(struct tallies *tallies, struct database *database);
/* `sign` is 1 for a row that appears and -1 for one that goes. */
void tallies_count(struct tallies *tallies, struct tallied_job job, int sign);
void tallies_write(struct tallies *tallies, struct database *database);
/* Writes the rest and ends the transaction, as database_commit does. */
bool tallies_commit(struct tallies *tallies, struct database *database);
