#include "daemon/nats/host.h"

#include "daemon/base/clock.h"
#include "daemon/base/log.h"
#include "daemon/nats/queue.h"
#include "proto/json_write.h"

#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>
#include <uthash.h>

#define ANSWER_TIMEOUT SECOND

struct host this_host;

char *host_default_name(int socket) {
    char machine[HOST_NAME_MAX + 1] = "", machine_id[64] = "";
    gethostname(machine, sizeof machine);
    FILE *file = fopen("/etc/machine-id", "re");
    if (file) {
        if (!fgets(machine_id, sizeof machine_id, file))
            *machine_id = '\0';
        fclose(file);
    }
    struct sockaddr_un peer = {0};
    getpeername(socket, (struct sockaddr *)&peer, &(socklen_t){sizeof peer});
    AUTO_FREE char *identity =
        xasprintf("%s%.*s", machine_id, (int)sizeof peer.sun_path, peer.sun_path);
    unsigned hash;
    HASH_FNV(identity, strlen(identity), hash);
    return xasprintf("%.*s-%08x", (int)strcspn(machine, "."), machine, hash);
}

json_t *host_request(const char *what, const struct job_name *job) {
    return json_pack("{ss, sI, sI, ss}", "do", what, "id", (json_int_t)job->id, "submitted_us",
                     (json_int_t)job->submitted, "task", job->task);
}

bool host_ask(const char *name, json_t *request) {
    AUTO_FREE char *subject = queue_subject("host", name);
    AUTO_BUFFER struct buffer text = {0};
    json_write_value(&text, request);
    json_decref(request);
    AUTO_JSON json_t *answer = link_try(
        &(struct link_message){.subject = subject, .body = buffer_slice(&text)}, ANSWER_TIMEOUT);
    return get_bool(answer, "ok");
}

void local_close(struct local *local) {
    jobpool_close(local->client);
    local->client = NULL;
}

json_t *local_call(struct local *local, const char *method, json_t *params) {
    if (!local->client && !(local->client = jobpool_connect(this_host.socket, &local->error))) {
        json_decref(params);
        return NULL;
    }
    jobpool_send(local->client, 0, method, params);
    struct jobpool_reply reply;
    enum jobpool_event event;
    do
        event = jobpool_receive(local->client, -1, &reply, &local->error);
    while (event == JOBPOOL_NOTHING);
    if (event == JOBPOOL_LOST)
        local_close(local);
    local->error_data = event == JOBPOOL_REFUSAL ? reply.value : NULL;
    return event == JOBPOOL_RESULT ? json_incref(reply.value) : NULL;
}

bool local_is_lost(const struct local *local) {
    return !local->client;
}

bool local_failed_with(const struct local *local, const char *reason) {
    return !local_is_lost(local) && strcmp(local->error.reason, reason) == 0;
}

json_t *host_copy_name(const struct job_name *job) {
    return json_pack(
        "{ss, so}", "task", job->task, "key",
        json_sprintf("nats:%s:%" PRId64 ":%" PRId64, queue_name, job->id, job->submitted));
}

static bool name_of_copy(const json_t *copy, struct job_name *job) {
    AUTO_FREE char *prefix = xasprintf("nats:%s:", queue_name);
    const char *key = get_text(copy, "key");
    job->task = get_text(copy, "task");
    return strncmp(key, prefix, strlen(prefix)) == 0 &&
           sscanf(key + strlen(prefix), "%" SCNd64 ":%" SCNd64, &job->id, &job->submitted) == 2;
}

bool host_is_superseded(const struct job_name *job) {
    AUTO_JSON json_t *claim = records_read("claim", job->id, NULL);
    AUTO_JSON json_t *outcome = records_read("outcome", job->id, NULL);
    return records_is_about(outcome, job) ||
           (records_is_about(claim, job) && !has_text(claim, "host", this_host.name));
}

bool host_cancel_copy(struct local *local, const struct job_name *job) {
    AUTO_JSON json_t *copy = local_call(local, "get", host_copy_name(job));
    AUTO_JSON json_t *cancelled =
        copy ? local_call(local, "cancel", json_pack("{sO}", "id", json_object_get(copy, "id")))
             : NULL;
    return cancelled;
}

static bool cancel_superseded_in(const char *state, struct local *local) {
    for (json_int_t before = 0;;) {
        AUTO_JSON json_t *page =
            local_call(local, "list",
                       json_pack("{ss, si, so*}", "state", state, "limit", 1000, "before",
                                 before ? json_integer(before) : NULL));
        size_t index;
        json_t *copy;
        json_array_foreach (json_object_get(page, "jobs"), index, copy) {
            struct job_name job;
            before = get_int(copy, "id");
            if (name_of_copy(copy, &job) && host_is_superseded(&job) &&
                host_cancel_copy(local, &job))
                log_warning("job %" PRId64 " was settled while this host was away; cancelled its "
                            "local job %lld",
                            job.id, before);
        }
        if (!get_bool(page, "more"))
            return page;
    }
}

bool host_cancel_superseded(void) {
    AUTO_LOCAL struct local local = {0};
    return cancel_superseded_in("waiting", &local) && cancel_superseded_in("queued", &local) &&
           cancel_superseded_in("running", &local);
}
