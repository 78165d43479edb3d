/* `after`: links from each job in memory to the jobs it depends on. Chains can be long, so nothing
 * here recurses. */
#pragma once

#include "daemon/jobs/job.h"

/* Links a new job, whose parents are known to exist. Returns one that did not succeed, or 0. */
int64_t dependencies_link_new(struct job *job, const int64_t *parents, size_t count);
/* The same for a job from the store, or one that failed by a dependency and is still in memory. */
int64_t dependencies_link_again(struct job *job);
/* Without linking: a parent of a stored job that did not succeed, or 0. */
int64_t dependencies_find_failed(struct jobs *jobs, int64_t child);
void dependencies_unlink(struct job *job);

/* Fails the job because `parent` did not succeed. */
void dependencies_fail(struct job *job, int64_t parent);
/* Fails as many jobs with a failed parent as one commit takes. Called after each that is saved. */
void dependencies_fail_more(struct jobs *jobs);
void dependencies_parent_ended(struct job *parent);
bool dependencies_exist_on(const struct job *parent);
int dependencies_list_unmet(const struct job *job, int64_t *ids, int most);
/* Appends, as int64_t, the ids of the dependants that failed by a dependency. */
void dependencies_list_failed_dependants(const struct job *parent, struct buffer *ids);
