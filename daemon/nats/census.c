#include "daemon/nats/census.h"

#include "daemon/base/clock.h"
#include "daemon/cli/text.h"
#include "daemon/nats/queue.h"

#include <stdatomic.h>
#include <sys/param.h>

#define LISTEN_FOR (400 * MILLISECOND)

static const char *const counted[] = {"running", "succeeded", "failed", "cancelled", "discarded"};

static _Atomic(const char *) unserved_lines = "";

/* Nobody keeps a list of hosts, so this hears whoever answers in time. */
static json_t *gather_reports(void) {
    AUTO_FREE char *inbox = link_unique_name(), *subject = xasprintf("%s.hosts", queue_name);
    json_t *reports = json_array();
    natsSubscription *answers = NULL;
    natsConnection_SubscribeSync(&answers, link_connection(), inbox);
    link_send(subject, inbox, slice_of(""));
    int64_t deadline = clock_monotonic() + LISTEN_FOR;
    for (natsMsg *message;
         natsSubscription_NextMsg(
             &message, answers, MAX(1, (deadline - clock_monotonic()) / MILLISECOND)) == NATS_OK;) {
        json_array_append_new(reports, link_parse(message));
        natsMsg_Destroy(message);
    }
    natsSubscription_Destroy(answers);
    return reports;
}

static json_t *task_named(json_t *tasks, const char *name) {
    json_t *task = json_object_get(tasks, name);
    if (!task) {
        task = json_pack("{sb, s[], si}", "served", false, "hosts", "queued", 0);
        for (size_t i = 0; i < ARRAY_SIZE(counted); i++)
            json_object_set_new(task, counted[i], json_integer(0));
        json_object_set_new_nocheck(tasks, name, task);
    }
    return task;
}

static void add_report(json_t *pools, json_t *tasks, const json_t *report) {
    const char *name;
    json_t *part;
    json_object_foreach (json_object_get(report, "pools"), name, part) {
        AUTO_FREE char *full_name = xasprintf("%s/%s", get_text(report, "host"), name);
        json_object_set(pools, full_name, part);
    }
    json_object_foreach (json_object_get(report, "tasks"), name, part) {
        json_t *task = task_named(tasks, name);
        json_object_set(task, "pool", json_object_get(part, "pool"));
        json_object_set(task, "served", json_true());
        json_array_append(json_object_get(task, "hosts"), json_object_get(report, "host"));
        for (size_t i = 0; i < ARRAY_SIZE(counted); i++)
            json_integer_set(json_object_get(task, counted[i]),
                             get_int(task, counted[i]) + get_int(part, counted[i]));
    }
}

json_t *census_stats(void) {
    AUTO_JSON json_t *in_queue = queue_count_jobs();
    AUTO_JSON json_t *reports = gather_reports();
    json_t *pools = json_object(), *tasks = json_object(), *hosts = json_array(), *value;
    size_t index;
    json_array_foreach (reports, index, value) {
        json_array_append(hosts, json_object_get(value, "host"));
        add_report(pools, tasks, value);
    }
    struct buffer unserved = {0};
    const char *name;
    json_object_foreach (in_queue, name, value) {
        json_t *task = task_named(tasks, name);
        json_integer_set(json_object_get(task, "queued"),
                         MAX(0, json_integer_value(value) - get_int(task, "running")));
        if (!get_bool(task, "served")) {
            buffer_add_text(&unserved, unserved.size ? "no host serves " : "\nno host serves ");
            escape_add(&unserved, slice_of(name));
            buffer_printf(&unserved, " (%lld queued)\n", json_integer_value(value));
        }
    }
    unserved_lines = buffer_text(&unserved);
    return json_pack("{so, so, so}", "hosts", hosts, "pools", pools, "tasks", tasks);
}

void census_print_unserved(void) {
    text_print_styled(stdout, STYLE_RED, unserved_lines);
}
