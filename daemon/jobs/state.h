/* The one place where a job changes state, and where those who watch it are told. */
#pragma once

#include "daemon/jobs/job.h"

/* A final state stays unseen until job_publish_end. */
void job_move(struct job *job, enum job_state state);
/* Shows the final state to clients and dependants. */
void job_publish_end(struct job *job);
/* Takes back a job whose submit could not be stored. It never starts. */
void job_withdraw(struct job *job);
void job_notify(struct job *job, enum job_event event);
void job_change_pool(struct job *job, struct pool *pool);
bool job_is_set_aside(const struct job *job);
