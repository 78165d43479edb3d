#include "daemon/nats/queue.h"

#include "daemon/base/clock.h"
#include "daemon/cli/program.h"
#include "proto/json_read.h"
#include "proto/limits.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdatomic.h>
#include <stdio.h>

#define DEFAULT_REPLICAS 3
#define DEFAULT_MAX_JOBS 1000000
#define DEFAULT_MAX_BYTES (256 * MIB)
#define DEFAULT_KEEP (7 * 24 * 3600 * SECOND)
#define LONGEST_DESCRIPTION 4096
#define STORED_OVERHEAD 128 /* what the server adds to a subject and body: framing, our header */

const char *queue_name;
static _Atomic int64_t keep;
static atomic_bool replicated, clustered;

char *queue_token(const char *text) {
    struct buffer token = {0};
    for (const unsigned char *at = (const unsigned char *)text; *at; at++)
        if (*at < 0x80 && (isalnum(*at) || *at == '-' || *at == '_'))
            buffer_add_char(&token, (char)*at);
        else
            buffer_printf(&token, "=%02X", *at);
    buffer_text(&token);
    return token.data;
}

char *queue_untoken(const char *token) {
    char *text = xcalloc(strlen(token) + 1, 1);
    for (char *end = text; *token; end++)
        if (*token == '=' && isxdigit((unsigned char)token[1]) &&
            isxdigit((unsigned char)token[2])) {
            *end = (char)strtol((char[]){token[1], token[2], 0}, NULL, 16);
            token += 3;
        } else {
            *end = *token++;
        }
    return text;
}

char *queue_subject(const char *kind, const char *text) {
    AUTO_FREE char *token = queue_token(text);
    return xasprintf("%s.%s.%s", queue_name, kind, token);
}

static json_t *named(const char *suffix) {
    return json_sprintf("%s%s", queue_name, suffix);
}

static json_t *stream_info(const char *kind) {
    return link_api(NULL, "STREAM.INFO.%s-%s", queue_name, kind);
}

/* Each stream has settings that it needs, and settings that are the user's to choose. */
struct stream {
    const char *kind;
    json_t *needed, *defaults, *chosen;
};

static json_t *create(const struct stream *stream) {
    AUTO_JSON json_t *config = json_pack("{s:s++}", "name", queue_name, "-", stream->kind);
    json_object_update(config, stream->needed);
    json_object_update(config, stream->defaults);
    json_object_update(config, stream->chosen);
    json_t *info = link_api(json_incref(config), "STREAM.CREATE.%s", get_text(config, "name"));
    if (link_error(info) == JSStreamReplicasNotSupportedErr &&
        !json_object_get(stream->chosen, "num_replicas")) {
        json_decref(info);
        json_object_set_new(config, "num_replicas", json_integer(1));
        info = link_api(json_incref(config), "STREAM.CREATE.%s", get_text(config, "name"));
    }
    if (link_error(info) != JSStreamNameExistErr)
        return info;
    json_decref(info);
    return stream_info(stream->kind);
}

static const char *first_difference(const json_t *config, json_t *wanted) {
    const char *name;
    json_t *value;
    json_object_foreach (wanted, name, value)
        if (!json_equal(json_object_get(config, name), value))
            return name;
    return NULL;
}

/* Replaces `*info` with what is then true of the stream. */
static int bind_stream(const struct stream *stream, json_t **info, struct buffer *error) {
    /* While another client creates it, a cluster can call a stream both taken and missing. */
    for (int64_t since = 0; link_error(*info) == JSStreamNotFoundErr;) {
        json_decref(*info);
        *info = create(stream);
        if (link_error(*info) == JSStreamNotFoundErr)
            link_stall(&since, link_error_text(*info));
    }
    json_t *config = json_object_get(*info, "config");
    const char *unfit = config ? first_difference(config, stream->needed) : NULL;
    if (unfit) {
        AUTO_FREE char *value = json_dumps(json_object_get(stream->needed, unfit), JSON_ENCODE_ANY);
        buffer_printf(error,
                      "the stream %s-%s could lose jobs: its %s must be %s. Change that, or use "
                      "another --queue",
                      queue_name, stream->kind, unfit, value);
        return STATUS_OTHER;
    }
    if (config && first_difference(config, stream->chosen)) {
        json_object_update(config, stream->chosen);
        json_t *old = *info;
        *info = link_api(json_incref(config), "STREAM.UPDATE.%s-%s", queue_name, stream->kind);
        json_decref(old);
    }
    int code = link_error(*info);
    if (!code)
        return STATUS_OK;
    buffer_printf(error, "cannot set up the stream %s-%s: %s", queue_name, stream->kind,
                  link_error_text(*info));
    if (code == JSClusterNoPeersErr || code == JSInsufficientResourcesErr)
        buffer_add_text(error, ". Start the missing NATS nodes, or give `serve` fewer --replicas");
    if (code == JSStorageResourcesExceededErr)
        buffer_add_text(error, ". Give the server more room, or `serve` a lower --max-bytes");
    return code == JSClusterNoPeersErr || code == JSInsufficientResourcesErr ? STATUS_NO_DAEMON
                                                                             : STATUS_OTHER;
}

static json_t *if_set(int64_t value) {
    return value ? json_integer(value) : NULL;
}

static int bind_jobs(const struct queue_settings *settings, json_t **info, struct buffer *error) {
    AUTO_JSON json_t *needed = json_pack(
        "{s:[o], ss, ss, ss, si, si}", "subjects", named(".jobs.*"), "retention", "workqueue",
        "storage", "file", "discard", "new", "max_age", 0, "max_msgs_per_subject", -1);
    AUTO_JSON json_t *defaults =
        json_pack("{si, si, si}", "num_replicas", DEFAULT_REPLICAS, "max_msgs", DEFAULT_MAX_JOBS,
                  "max_bytes", DEFAULT_MAX_BYTES);
    AUTO_JSON json_t *chosen =
        json_pack("{so*, so*, so*}", "num_replicas", if_set(settings->replicas), "max_msgs",
                  if_set(settings->max_jobs), "max_bytes", if_set(settings->max_bytes));
    return bind_stream(&(struct stream){"jobs", needed, defaults, chosen}, info, error);
}

static int bind_records(int64_t replicas, const struct queue_settings *settings, json_t **info,
                        struct buffer *error) {
    AUTO_JSON json_t *needed =
        json_pack("{s:[ooo], ss, ss, ss}", "subjects", named(".claim.*"), named(".outcome.*"),
                  named(".key.*.*"), "retention", "limits", "storage", "file", "discard", "new");
    AUTO_JSON json_t *defaults = json_pack(
        "{sI, sI, sI, s:{so, so, sb}}", "num_replicas", (json_int_t)replicas, "max_age",
        (json_int_t)DEFAULT_KEEP * 1000, "duplicate_window", (json_int_t)SECOND * 1000, "republish",
        "src", named(".outcome.*"), "dest", named(".ended.{{wildcard(1)}}"), "headers_only", true);
    AUTO_JSON json_t *chosen = json_pack("{so*, so*}", "num_replicas", if_set(settings->replicas),
                                         "max_age", if_set(settings->keep * 1000));
    return bind_stream(&(struct stream){"records", needed, defaults, chosen}, info, error);
}

int queue_bind(const struct queue_settings *settings, struct buffer *error) {
    /* Read in the reverse of the order of creation, so that a racing creator is never mistaken for
     * a deleted queue. */
    AUTO_JSON json_t *records = stream_info("records");
    AUTO_JSON json_t *jobs = stream_info("jobs");
    if (!link_error(records) && link_error(jobs) == JSStreamNotFoundErr) {
        buffer_printf(error,
                      "the stream %1$s-jobs is gone, so new jobs would get the ids of old ones. "
                      "Delete %1$s-records too, or use another --queue",
                      queue_name);
        return STATUS_OTHER;
    }
    int status = bind_jobs(settings, &jobs, error);
    int64_t replicas = get_int(json_object_get(jobs, "config"), "num_replicas");
    if (status || (status = bind_records(replicas, settings, &records, error)))
        return status;
    keep = get_int(json_object_get(records, "config"), "max_age") / 1000 ?: FOREVER;
    replicated = replicas > 1;
    clustered = *get_text(json_object_get(jobs, "cluster"), "name") != '\0';
    return STATUS_OK;
}

int64_t queue_keep(void) {
    return keep;
}

bool queue_lacks_replicas(void) {
    return clustered && !replicated;
}

/* The share of a limit that is still free, where the last tenth does not count. */
static double share_free(const json_t *info, const char *limit_name, const char *used_name) {
    double limit = (double)get_int(json_object_get(info, "config"), limit_name);
    double used = (double)get_int(json_object_get(info, "state"), used_name);
    return limit > 0 ? 0.9 - used / limit : 1;
}

/* Each replica of nats-server 2.9 decides for itself whether a message fits, and they remove
 * finished jobs at different moments. At the limit they would disagree, and number later jobs
 * differently. So a replicated stream counts as full a little early. */
static bool is_nearly_full(size_t size) {
    static int64_t jobs_allowed, bytes_allowed, valid_until;
    bytes_allowed -= (int64_t)size;
    if (--jobs_allowed >= 0 && bytes_allowed >= 0 && clock_monotonic() < valid_until)
        return false;
    AUTO_JSON json_t *info = stream_info("jobs");
    if (share_free(info, "max_msgs", "messages") <= 0 ||
        share_free(info, "max_bytes", "bytes") <= 0)
        return true;
    /* A hundredth at a time leaves room for other submitters. */
    jobs_allowed = (uint64_t)get_int(json_object_get(info, "config"), "max_msgs") / 100;
    bytes_allowed = (uint64_t)get_int(json_object_get(info, "config"), "max_bytes") / 100;
    valid_until = clock_monotonic() + SECOND;
    return false;
}

json_t *queue_add(const char *task, struct slice request) {
    AUTO_FREE char *subject = queue_subject("jobs", task);
    if (replicated && is_nearly_full(strlen(subject) + request.size + STORED_OVERHEAD))
        return json_pack("{s:{si, ss}}", "error", "err_code", JSStreamStoreFailedErr, "description",
                         "nine tenths of its limit are in use");
    AUTO_FREE char *unique = link_unique_name();
    return link_ask(&(struct link_message){subject, "Nats-Msg-Id", unique, request});
}

json_t *queue_read(const char *stream, json_t *selector) {
    AUTO_JSON json_t *request = selector;
    for (int64_t since = 0;;) {
        AUTO_JSON json_t *answer =
            link_api(json_incref(request), "STREAM.MSG.GET.%s-%s", queue_name, stream);
        if (!link_error(answer) || link_error(answer) == JSNoMessageFoundErr)
            return json_incref(json_object_get(answer, "message"));
        link_stall(&since, link_error_text(answer));
    }
}

void queue_delete(const char *stream, int64_t sequence) {
    json_decref(link_api(json_pack("{sI, sb}", "seq", (json_int_t)sequence, "no_erase", true),
                         "STREAM.MSG.DELETE.%s-%s", queue_name, stream));
}

char *queue_find(int64_t id, int64_t *submitted) {
    AUTO_JSON json_t *message = queue_read("jobs", json_pack("{sI}", "seq", (json_int_t)id));
    return json_read_time(get_text(message, "time"), submitted)
               ? queue_untoken(strrchr(get_text(message, "subject"), '.') + 1)
               : NULL;
}

json_t *queue_count_jobs(void) {
    AUTO_JSON json_t *info =
        link_api(json_pack("{ss}", "subjects_filter", ">"), "STREAM.INFO.%s-jobs", queue_name);
    json_t *counts = json_object(), *count;
    const char *subject;
    json_object_foreach (json_object_get(json_object_get(info, "state"), "subjects"), subject,
                         count) {
        AUTO_FREE char *task = queue_untoken(strrchr(subject, '.') + 1);
        json_object_set_nocheck(counts, task, count);
    }
    return counts;
}

/* What a submitter needs to place the words after `--`, even while no host is up. */
static json_t *describe(const json_t *definition) {
    AUTO_JSON json_t *lists = json_object();
    const char *name;
    json_t *param;
    json_object_foreach (json_object_get(definition, "params"), name, param)
        if (has_text(param, "type", "list"))
            json_object_set_new(lists, name, json_pack("{ss}", "type", "list"));
    AUTO_FREE char *text = json_dumps(lists, JSON_COMPACT);
    return json_string(strlen(text) <= LONGEST_DESCRIPTION ? text : "");
}

/* There is no limit on deliveries, past which a job would be stranded, nor on jobs handed out. */
bool queue_serve(const char *task, const json_t *definition, int64_t ack_wait,
                 struct buffer *error) {
    AUTO_FREE char *name = queue_token(task), *subject = queue_subject("jobs", task);
    json_t *config = json_pack("{ss, so, ss, ss, sI, si, si, si}", "durable_name", name,
                               "description", describe(definition), "filter_subject", subject,
                               "ack_policy", "explicit", "ack_wait", (json_int_t)ack_wait * 1000,
                               "max_deliver", -1, "max_ack_pending", -1, "max_waiting", 4096);
    AUTO_JSON json_t *answer =
        link_api(json_pack("{so, so}", "stream_name", named("-jobs"), "config", config),
                 "CONSUMER.DURABLE.CREATE.%s-jobs.%s", queue_name, name);
    if (link_error(answer))
        buffer_printf(error, "cannot serve the task %s: %s", task, link_error_text(answer));
    return !link_error(answer);
}

json_t *queue_list_tasks(void) {
    json_t *tasks = json_object(), *consumer;
    for (json_int_t seen = 0;;) {
        AUTO_JSON json_t *page =
            link_api(json_pack("{sI}", "offset", seen), "CONSUMER.LIST.%s-jobs", queue_name);
        size_t index;
        json_array_foreach (json_object_get(page, "consumers"), index, consumer) {
            AUTO_FREE char *task = queue_untoken(get_text(consumer, "name"));
            const char *lists = get_text(json_object_get(consumer, "config"), "description");
            json_object_set_new(tasks, task,
                                json_pack("{so*}", "params", json_loads(lists, 0, NULL)));
        }
        if (index == 0 || (seen += (json_int_t)index) >= get_int(page, "total"))
            return json_pack("{so}", "tasks", tasks);
    }
}

bool queue_knows(const char *task) {
    AUTO_FREE char *name = queue_token(task);
    AUTO_JSON json_t *answer = link_api(NULL, "CONSUMER.INFO.%s-jobs.%s", queue_name, name);
    return link_error(answer) != JSConsumerNotFoundErr;
}

void queue_pull(const char *task, const char *inbox, int64_t expiry) {
    AUTO_FREE char *name = queue_token(task);
    AUTO_FREE char *subject = xasprintf("$JS.API.CONSUMER.MSG.NEXT.%s-jobs.%s", queue_name, name);
    AUTO_FREE char *body = xasprintf("{\"batch\":1,\"expires\":%" PRId64 "}", expiry * 1000);
    link_send(subject, inbox, slice_of(body));
}
