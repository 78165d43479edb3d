#include "daemon/jobs/dependencies.h"

#include "daemon/jobs/engine.h"
#include "daemon/jobs/failure.h"
#include "daemon/jobs/placement.h"
#include "daemon/jobs/state.h"

#include <inttypes.h>
#include <utlist.h>

/* Each failure holds a message and a log line in memory until it is saved. */
enum {
    FAILURES_PER_COMMIT = 8192
};

struct dependency {
    struct job *child;
    struct dependants *group; /* NULL once the parent has succeeded */
    struct dependency *prev, *next;
};

/* The unmet dependencies on one job, which need not be in memory itself. */
struct dependants {
    int64_t parent;
    struct dependency *links;
    struct dependants *prev, *next; /* while among the doomed */
    UT_hash_handle hh;
};

static struct dependants *dependants_of(const struct jobs *jobs, int64_t parent) {
    struct dependants *group;
    HASH_FIND_BYHASHVALUE(hh, jobs->by_parent, &parent, sizeof parent, (unsigned)parent, group);
    return group;
}

bool dependencies_exist_on(const struct job *parent) {
    return dependants_of(jobs_of(parent), parent->id);
}

static void link_to(struct job *job, const int64_t *parents, int count) {
    struct jobs *jobs = jobs_of(job);
    if (count == 0)
        return;
    struct job_details *details = job_details(job);
    details->dependencies = xcalloc(count, sizeof *details->dependencies);
    details->dependency_count = details->unmet_count = count;
    for (int i = 0; i < count; i++) {
        struct dependency *link = &details->dependencies[i];
        struct dependants *group = dependants_of(jobs, parents[i]);
        if (!group) {
            group = xcalloc(1, sizeof *group);
            group->parent = parents[i];
            HASH_ADD_BYHASHVALUE(hh, jobs->by_parent, parent, sizeof group->parent,
                                 (unsigned)group->parent, group);
        }
        *link = (struct dependency){.child = job, .group = group};
        DL_APPEND(group->links, link);
    }
}

/* All that depend on `parent` are to fail, unless it is retried first. */
static void doom(struct jobs *jobs, int64_t parent) {
    struct dependants *group = dependants_of(jobs, parent);
    if (group && !group->prev)
        DL_APPEND(jobs->doomed, group);
}

static void leave_doomed(struct jobs *jobs, struct dependants *group) {
    if (group->prev)
        DL_DELETE(jobs->doomed, group);
    group->prev = NULL;
}

static void remove_link(struct dependency *link) {
    struct dependants *group = link->group;
    DL_DELETE(group->links, link);
    link->group = NULL;
    link->child->details->unmet_count--;
    if (!group->links) {
        leave_doomed(jobs_of(link->child), group);
        HASH_DEL(jobs_of(link->child)->by_parent, group);
        free(group);
    }
}

void dependencies_unlink(struct job *job) {
    struct job_details *details = job->details;
    if (!details || !details->dependencies)
        return;
    for (int i = 0; i < details->dependency_count; i++)
        if (details->dependencies[i].group)
            remove_link(&details->dependencies[i]);
    free(details->dependencies);
    details->dependencies = NULL;
    details->dependency_count = 0;
}

int dependencies_list_unmet(const struct job *job, int64_t *ids, int most) {
    int count = 0;
    for (int i = 0; i < job->details->dependency_count && count < most; i++)
        if (job->details->dependencies[i].group)
            ids[count++] = job->details->dependencies[i].group->parent;
    return count;
}

struct survey {
    struct jobs *jobs;
    struct buffer unmet, failed; /* ids */
    bool stop_at_failure;
};

static bool has_failed(int64_t state) {
    return job_state_is_final(state) && state != JOB_SUCCEEDED;
}

/* A failure counts before it is on disk, as the dependant's own failure is committed no earlier. */
static bool survey_parent(void *context, int64_t parent, enum job_state stored_state) {
    struct survey *survey = context;
    const struct job *live = jobs_find_live(survey->jobs, parent);
    if (has_failed(live ? live->state : stored_state))
        buffer_add(&survey->failed, &parent, sizeof parent);
    if ((live ? live->shown_state : stored_state) != JOB_SUCCEEDED)
        buffer_add(&survey->unmet, &parent, sizeof parent);
    return !survey->failed.size || !survey->stop_at_failure;
}

/* Returns a parent that did not succeed, or 0. */
static int64_t end_survey(struct survey *survey) {
    int64_t failed = survey->failed.size ? *(const int64_t *)survey->failed.data : 0;
    buffer_free(&survey->unmet);
    buffer_free(&survey->failed);
    return failed;
}

static int64_t link_surveyed(struct job *job, struct survey *survey) {
    link_to(job, (const int64_t *)survey->unmet.data, (int)(survey->unmet.size / sizeof(int64_t)));
    for (size_t i = 0; i < survey->failed.size / sizeof(int64_t); i++)
        doom(survey->jobs, ((const int64_t *)survey->failed.data)[i]);
    return end_survey(survey);
}

int64_t dependencies_link_new(struct job *job, const int64_t *parents, size_t count) {
    struct survey survey = {.jobs = jobs_of(job)};
    for (size_t i = 0; i < count; i++) {
        struct job_record stored = {.state = JOB_FAILED};
        if (!jobs_find_live(survey.jobs, parents[i]))
            reader_get(survey.jobs->reader, parents[i], READ_WITHOUT_STDIN, &stored);
        survey_parent(&survey, parents[i], stored.state);
    }
    return link_surveyed(job, &survey);
}

int64_t dependencies_link_again(struct job *job) {
    struct survey survey = {.jobs = jobs_of(job)};
    if (job->details && job->details->dependencies) {
        AUTO_FREE int64_t *parents = xcalloc(job->details->dependency_count, sizeof *parents);
        int count = dependencies_list_unmet(job, parents, job->details->dependency_count);
        dependencies_unlink(job);
        return dependencies_link_new(job, parents, count);
    }
    if (job->texts_present & 1 << TEXT_AFTER)
        reader_each_parent(survey.jobs->reader, job->id, survey_parent, &survey);
    return link_surveyed(job, &survey);
}

int64_t dependencies_find_failed(struct jobs *jobs, int64_t child) {
    struct survey survey = {.jobs = jobs, .stop_at_failure = true};
    reader_each_parent(jobs->reader, child, survey_parent, &survey);
    return end_survey(&survey);
}

void dependencies_fail(struct job *job, int64_t parent) {
    AUTO_FREE char *message =
        xasprintf("job %" PRId64 ", which it depends on, did not succeed", parent);
    struct failure failure = {"after_execute", "dependency", .message = message};
    placement_remove(job);
    job_clear_outcome(job);
    failure_log(job, &failure, false);
    failure_attach(job, &failure);
    job->details->progress.flags |= JOB_FAILED_BY_DEPENDENCY;
    job_move(job, JOB_FAILED);
}

static void fail_doomed(struct jobs *jobs) {
    while (jobs->doomed && jobs->failed_since_commit < FAILURES_PER_COMMIT) {
        struct dependants *group = jobs->doomed;
        const struct job *parent = jobs_find_live(jobs, group->parent);
        bool was_retried = parent && !has_failed(parent->state);
        for (struct dependency *link = was_retried ? NULL : group->links; link; link = link->next) {
            if (job_state_is_final(link->child->state))
                continue;
            if (jobs->failed_since_commit == FAILURES_PER_COMMIT)
                return;
            jobs->failed_since_commit++;
            dependencies_fail(link->child, group->parent);
            doom(jobs, link->child->id);
        }
        leave_doomed(jobs, group);
    }
}

void dependencies_fail_more(struct jobs *jobs) {
    jobs->failed_since_commit = 0;
    fail_doomed(jobs);
}

void dependencies_parent_ended(struct job *parent) {
    struct dependants *group = dependants_of(jobs_of(parent), parent->id);
    if (group && parent->state != JOB_SUCCEEDED) {
        doom(jobs_of(parent), parent->id);
        fail_doomed(jobs_of(parent));
        return;
    }
    for (struct dependency *link = group ? group->links : NULL, *next; link; link = next) {
        struct job *child = link->child;
        next = link->next;
        remove_link(link);
        if (child->hold == HOLD_DEPENDENCY && child->details->unmet_count == 0)
            placement_advance(child);
    }
}

void dependencies_list_failed_dependants(const struct job *parent, struct buffer *ids) {
    const struct dependants *group = dependants_of(jobs_of(parent), parent->id);
    for (struct dependency *link = group ? group->links : NULL; link; link = link->next)
        if (link->child->details->progress.flags & JOB_FAILED_BY_DEPENDENCY)
            buffer_add(ids, &link->child->id, sizeof(int64_t));
    reader_failed_dependants(jobs_of(parent)->reader, parent->id, ids);
}
