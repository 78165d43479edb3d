/* The methods on many jobs. */
#include "daemon/jobs/job_json.h"
#include "daemon/server/methods.h"
#include "daemon/server/shared.h"
#include "proto/json_write.h"
#include "proto/limits.h"

#include <sys/param.h>
#include <utlist.h>

struct sent {
    const char *state, *task, *pool, *label;
    int64_t limit, before;
};

enum {
    FILTER_PARAMS = 4
};

static const struct param_spec specs[] = {
    PARAM(sent, state, FORM_NAME),
    PARAM(sent, task, FORM_NAME),
    PARAM(sent, pool, FORM_NAME),
    PARAM(sent, label, FORM_NAME),
    PARAM(sent, limit, FORM_INT, .min = 1, .max = INT64_MAX),
    PARAM(sent, before, FORM_INT, .max = INT64_MAX),
};

static char *copy_or_null(const char *text) {
    return text ? xstrdup(text) : NULL;
}

static bool make_filter(const struct request *request, const struct sent *sent,
                        struct job_filter *filter, struct rpc_error *error) {
    int state =
        sent->state ? params_choose("state", sent->state, job_state_names, JOB_STATES, error) : -1;
    if (sent->state && state < 0)
        return false;
    *filter = (struct job_filter){state, peer_visible_uid(&request->connection->peer),
                                  copy_or_null(sent->task), copy_or_null(sent->pool),
                                  copy_or_null(sent->label)};
    return true;
}

static void free_filter(struct job_filter *filter) {
    free((char *)filter->task);
    free((char *)filter->pool);
    free((char *)filter->label);
}

/* Where the loop adds what only it knows of an unfinished job. */
struct gap {
    size_t offset;
    int64_t id, state;
};

struct listing {
    struct query query;
    struct job_filter filter;
    int64_t room, before;
    struct buffer json, gaps;
    bool more;
    struct rpc_error error;
};

static bool add_job(void *context, const struct job_record *record) {
    struct listing *listing = context;
    listing->more = listing->room-- == 0 || listing->json.size > LIMIT_LIST_BYTES;
    if (listing->more)
        return false;
    json_write_element(&listing->json);
    job_json_open(&listing->json, record, JOB_IN_FULL);
    if (!job_state_is_final(record->state))
        buffer_add(&listing->gaps, &(struct gap){listing->json.size, record->id, record->state},
                   sizeof(struct gap));
    buffer_add_char(&listing->json, '}');
    return true;
}

static void run_listing(struct query *query, struct reader *reader) {
    struct listing *listing = CONTAINER_OF(query, struct listing, query);
    buffer_add_text(&listing->json, "{\"jobs\":[");
    reader_list(reader, &listing->filter, listing->before, add_job, listing);
    buffer_add_char(&listing->json, ']');
    json_member_bool(&listing->json, "more", listing->more);
    buffer_add_char(&listing->json, '}');
    if (reader_problem(reader))
        rpc_fail(&listing->error, RPC_STORAGE, "cannot read the store: %s", reader_problem(reader));
}

static void write_listing(const struct listing *listing, const struct jobs *jobs,
                          struct buffer *out) {
    size_t copied = 0;
    for (size_t i = 0; i < listing->gaps.size / sizeof(struct gap); i++) {
        struct gap gap = ((const struct gap *)listing->gaps.data)[i];
        const struct job *job = jobs_find_live(jobs, gap.id);
        buffer_add(out, listing->json.data + copied, gap.offset - copied);
        copied = gap.offset;
        if (job)
            job_json_add_live(out, job, gap.state);
    }
    buffer_add(out, listing->json.data + copied, listing->json.size - copied);
}

static void finish_listing(struct query *query) {
    struct listing *listing = CONTAINER_OF(query, struct listing, query);
    struct request *request = query->request;
    if (listing->error.message.size) {
        request_fail(request, &listing->error);
    } else {
        write_listing(listing, request->connection->server->jobs, request_begin_result(request));
        request_end(request);
    }
    rpc_error_free(&listing->error);
    free_filter(&listing->filter);
    buffer_free(&listing->json);
    buffer_free(&listing->gaps);
    free(listing);
}

bool method_list(struct request *request, const json_t *params, struct rpc_error *error) {
    struct server *server = request->connection->server;
    struct sent sent = {.limit = 100, .before = INT64_MAX};
    struct job_filter filter;
    if (!PARAMS_READ(params, specs, &sent, error) || !make_filter(request, &sent, &filter, error))
        return false;
    struct listing *listing = xmalloc(sizeof *listing);
    *listing = (struct listing){
        .query = {request, run_listing, finish_listing, .needs_reader = true,
                  .commit = jobs_save_now(server->jobs)},
        .filter = filter,
        .room = MIN(sent.limit, LIMIT_LIST_LENGTH),
        .before = sent.before,
    };
    query_start(&server->queries, &listing->query);
    return true;
}

struct subscription {
    struct connection *connection;
    struct job_filter filter;
    struct subscription *prev, *next, *next_of_connection;
};

bool method_subscribe(struct request *request, const json_t *params, struct rpc_error *error) {
    struct connection *connection = request->connection;
    struct sent sent = {0};
    struct job_filter filter;
    if (connection->subscription_count >= LIMIT_SUBSCRIPTIONS)
        return rpc_fail_limit(error, "subscriptions",
                              "this connection has reached the limit of %d subscriptions",
                              LIMIT_SUBSCRIPTIONS);
    if (!params_read(params, specs, FILTER_PARAMS, &sent, error) ||
        !make_filter(request, &sent, &filter, error))
        return false;
    struct subscription *subscription = xmalloc(sizeof *subscription);
    *subscription = (struct subscription){.connection = connection, .filter = filter};
    DL_APPEND(connection->server->subscriptions, subscription);
    LL_PREPEND2(connection->subscriptions, subscription, next_of_connection);
    connection->subscription_count++;
    server_update_observer(connection->server);
    buffer_add_text(request_begin_result(request), "{}");
    request_end(request);
    return true;
}

void subscriptions_notify(void *server, const struct job *job) {
    AUTO_BUFFER struct buffer line = {0};
    struct job_view view;
    job_get_view(job, &view);
    for (struct subscription *each = ((struct server *)server)->subscriptions; each;
         each = each->next) {
        if (!connection_is_heard(each->connection) ||
            !job_filter_matches(&each->filter, &view.record))
            continue;
        if (line.size == 0) {
            buffer_add_text(&line, "{\"jsonrpc\":\"2.0\",\"method\":\"job\",\"params\":");
            job_json_open_view(&line, &view, JOB_IN_FULL);
            buffer_add_text(&line, "}}\n");
        }
        buffer_add(&each->connection->output, line.data, line.size);
        connection_wrote(each->connection);
    }
}

void subscriptions_end(struct connection *connection) {
    for (struct subscription *subscription; (subscription = connection->subscriptions);) {
        connection->subscriptions = subscription->next_of_connection;
        DL_DELETE(connection->server->subscriptions, subscription);
        free_filter(&subscription->filter);
        free(subscription);
    }
    connection->subscription_count = 0;
    server_update_observer(connection->server);
}
