#include "daemon/jobs/error_search.h"
#include "daemon/server/methods.h"
#include "daemon/server/shared.h"
#include "proto/json_write.h"

#include <inttypes.h>

struct sent {
    const char *task, *pool, *kind, *hook, *after;
    int64_t job, since, limit;
    bool follow, summary;
};

struct searching {
    struct query query;
    struct error_search search;
    char *path;
    bool summary, from_cursor, follow;
    struct error_cursor cursor;
    uint64_t log_version; /* as of before the search */
    struct buffer found;
    int error;
};

static void run(struct query *query, struct reader *reader) {
    (void)reader;
    struct searching *self = CONTAINER_OF(query, struct searching, query);
    if (self->summary)
        self->error = error_search_causes(&self->search, self->path, &self->found);
    else if (self->from_cursor)
        self->error = error_search_after(&self->search, self->path, &self->cursor, &self->found);
    else
        self->error = error_search_latest(&self->search, self->path, &self->cursor, &self->found);
}

static void free_searching(struct searching *self) {
    error_search_free(&self->search);
    buffer_free(&self->found);
    free(self->path);
    free(self);
}

static void abandon(struct request *request) {
    struct searching *self = request->state;
    query_take_back(&request->connection->server->queries, &self->query);
    free_searching(self);
}

static void follow(struct searching *self) {
    struct request *request = self->query.request;
    struct queries *queries = &request->connection->server->queries;
    self->from_cursor = true;
    if (self->log_version != queries->log_version) {
        self->log_version = queries->log_version;
        query_start(queries, &self->query);
    } else {
        request->abandon = abandon;
        query_start_when_logged(queries, &self->query);
    }
}

static void finish(struct query *query) {
    struct searching *self = CONTAINER_OF(query, struct searching, query);
    struct request *request = query->request;
    if (self->error) {
        AUTO_RPC_ERROR struct rpc_error error = {0};
        rpc_fail(&error, RPC_STORAGE, "cannot read %s: %s", self->path, strerror(-self->error));
        request_fail(request, &error);
    } else if (self->follow && !self->found.size && connection_is_heard(request->connection)) {
        follow(self);
        return;
    } else {
        struct buffer *out = request_begin_result(request);
        buffer_printf(out, "{\"%s\":[", self->summary ? "causes" : "errors");
        if (self->found.size)
            buffer_add(out, self->found.data + 1, self->found.size - 1);
        buffer_add_char(out, ']');
        if (!self->summary)
            buffer_printf(out, ",\"cursor\":\"%" PRIu64 ":%" PRId64 "\"", self->cursor.file,
                          self->cursor.offset);
        if (self->search.cut_short)
            json_member_bool(out, "more", true);
        buffer_add_char(out, '}');
        request_end(request);
    }
    free_searching(self);
}

static bool read_cursor(const char *text, struct error_cursor *cursor) {
    char *end;
    cursor->file = strtoull(text, &end, 10);
    if (*end != ':')
        return false;
    cursor->offset = strtoll(end + 1, &end, 10);
    return !*end && cursor->offset >= 0;
}

bool method_errors(struct request *request, const json_t *params, struct rpc_error *error) {
    static const struct param_spec specs[] = {
        PARAM(sent, task, FORM_NAME),
        PARAM(sent, pool, FORM_NAME),
        PARAM(sent, kind, FORM_NAME),
        PARAM(sent, hook, FORM_NAME),
        PARAM(sent, job, FORM_INT, .max = INT64_MAX),
        PARAM(sent, since, FORM_TIME),
        PARAM(sent, limit, FORM_INT, .min = 1, .max = INT64_MAX),
        PARAM(sent, after, FORM_NAME),
        PARAM(sent, follow, FORM_BOOL),
        PARAM(sent, summary, FORM_BOOL),
    };
    static const char *const hooks[] = {"after_execute", "uncaught", "rejected", "recovery"};
    static const char *const kinds[] = {"exit",       "signal",   "timeout",  "spawn",
                                        "oom",        "error",    "crash",    "interrupted",
                                        "dependency", "rejected", "discarded"};
    struct server *server = request->connection->server;
    struct sent sent = {.job = -1, .limit = 100};
    struct error_cursor cursor = {0};
    if (!PARAMS_READ(params, specs, &sent, error) ||
        (sent.hook && params_choose("hook", sent.hook, hooks, ARRAY_SIZE(hooks), error) < 0) ||
        (sent.kind && params_choose("kind", sent.kind, kinds, ARRAY_SIZE(kinds), error) < 0))
        return false;
    if (sent.after && !read_cursor(sent.after, &cursor))
        return rpc_fail(error, RPC_INVALID_PARAMS, "after must be the cursor of an earlier reply");
    if (sent.summary && (sent.after || sent.follow))
        return rpc_fail(error, RPC_INVALID_PARAMS, "a summary takes neither after nor follow");

    struct searching *self = request->state = xmalloc(sizeof *self);
    *self =
        (struct searching){.query = {request, run, finish, .commit = jobs_save_now(server->jobs)},
                           .search.limit = sent.limit,
                           .path = xstrdup(jobs_config(server->jobs)->error_log),
                           .summary = sent.summary,
                           .from_cursor = sent.after,
                           .follow = sent.follow,
                           .cursor = cursor,
                           .log_version = server->queries.log_version};
    error_search_require_int(&self->search, "job", sent.job);
    error_search_require_int(&self->search, "uid", peer_visible_uid(&request->connection->peer));
    error_search_require_text(&self->search, "task", sent.task);
    error_search_require_text(&self->search, "pool", sent.pool);
    error_search_require_text(&self->search, "kind", sent.kind);
    error_search_require_text(&self->search, "hook", sent.hook);
    error_search_require_since(&self->search, sent.since);
    query_start(&server->queries, &self->query);
    return true;
}
