#include "daemon/nats/link.h"

#include "daemon/base/clock.h"
#include "daemon/base/log.h"
#include "daemon/cli/program.h"
#include "proto/json_read.h"
#include "proto/json_write.h"

#include <errno.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <stdio.h>
#include <unistd.h>

#define REQUEST_TIMEOUT (2 * SECOND)
#define RETRY_PAUSE (100 * MILLISECOND)
#define PATIENCE (30 * SECOND) /* an election takes up to 9 s, and may need a second round */
#define HEADER_ROOM 256
#define SIGNED_TRIES 4

static natsConnection *connection;
static void (*give_up)(const char *why);

static void on_error(natsConnection *link, natsSubscription *subscription, natsStatus status,
                     void *context) {
    (void)link, (void)subscription, (void)context;
    if (status == NATS_NOT_PERMITTED)
        log_warning("the NATS user lacks a permission; the server's log names the subject");
    else
        log_warning("NATS: %s", natsStatus_GetText(status));
}

static void on_change(natsConnection *link, void *news) {
    (void)link;
    log_info("%s", (const char *)news);
}

/* The library stops reconnecting only when the server has refused us for good. */
static void on_closed(natsConnection *link, void *context) {
    (void)context;
    const char *why = "";
    natsConnection_GetLastError(link, &why);
    log_error("the NATS server closed the connection: %s", why);
    _exit(STATUS_NO_DAEMON);
}

static natsStatus set_security(natsOptions *settings, const struct link_options *options) {
    natsStatus status = NATS_OK;
    if (options->ca || options->certificate || strcasestr(options->servers, "tls://"))
        status = natsOptions_SetSecure(settings, true);
    if (!status && options->ca)
        status = natsOptions_LoadCATrustedCertificates(settings, options->ca);
    if (!status && options->certificate)
        status = natsOptions_LoadCertificatesChain(settings, options->certificate,
                                                   options->private_key ?: options->certificate);
    if (!status && options->credentials)
        status = natsOptions_SetUserCredentialsFromFiles(settings, options->credentials, NULL);
    return status;
}

static natsStatus configure(natsOptions *settings, const struct link_options *options) {
    natsOptions_SetName(settings, program_invocation_short_name);
    natsOptions_SetSendAsap(settings, true);
    natsOptions_SetMaxReconnect(settings, -1);
    natsOptions_SetReconnectWait(settings, 250);
    natsOptions_SetFailRequestsOnDisconnect(settings, true);
    /* A silent server must be left well before the other hosts take this one for lost. */
    natsOptions_SetPingInterval(settings, 2000);
    natsOptions_SetWriteDeadline(settings, 5000);
    natsOptions_SetErrorHandler(settings, on_error, NULL);
    if (!give_up) {
        natsOptions_SetDisconnectedCB(settings, on_change, "lost the NATS server; reconnecting");
        natsOptions_SetReconnectedCB(settings, on_change, "reconnected to NATS");
        natsOptions_SetClosedCB(settings, on_closed, NULL);
    }
    AUTO_FREE char *list = xstrdup(options->servers);
    AUTO_FREE const char **urls = xcalloc(strlen(list) + 1, sizeof *urls);
    int count = 0;
    for (char *rest = list, *url; (url = strtok_r(rest, ", ", &rest));)
        urls[count++] = url;
    return natsOptions_SetServers(settings, urls, count) ?: set_security(settings, options);
}

/* The library's text for this thread's last failure, without its leading "(file.c:line): ". */
static const char *cause_of(natsStatus status) {
    const char *detail = strstr(nats_GetLastError(NULL) ?: "", "): ");
    return detail ? detail + 3 : natsStatus_GetText(status);
}

static bool is_unreachable(natsStatus status) {
    return status == NATS_NO_SERVER || status == NATS_TIMEOUT || status == NATS_IO_ERROR ||
           status == NATS_SYS_ERROR || status == NATS_CONNECTION_CLOSED;
}

/* libnats 3.4 leaves out a signature whose first byte is zero, so one login in 256 fails. */
static natsStatus try_to_connect(natsOptions *settings, bool signs) {
    natsStatus status = NATS_CONNECTION_AUTH_FAILED;
    for (int left = signs ? SIGNED_TRIES : 1; left && status == NATS_CONNECTION_AUTH_FAILED; left--)
        status = natsConnection_Connect(&connection, settings);
    return status;
}

/* Messages leave the URL out, since it may hold a password. */
static int connect_with(natsOptions *settings, bool signs, struct buffer *error) {
    natsStatus status;
    int64_t since = 0;
    while (is_unreachable(status = try_to_connect(settings, signs)) && !give_up)
        link_stall(&since, cause_of(status));
    if (status == NATS_OK)
        return STATUS_OK;
    buffer_printf(error, "cannot connect to NATS: %s. ", cause_of(status));
    if (status == NATS_CONNECTION_AUTH_FAILED) {
        buffer_add_text(error, "Check --creds, or the user and password in the URL");
        return STATUS_FORBIDDEN;
    }
    buffer_add_text(error, is_unreachable(status)
                               ? "Check --server, and that `nats-server -js` runs there"
                               : "Check --server, --creds and the --tls options");
    return STATUS_NO_DAEMON;
}

int link_open(const struct link_options *options, void (*on_giving_up)(const char *why),
              struct buffer *error) {
    give_up = on_giving_up;
    const char *files[] = {options->credentials, options->ca, options->certificate,
                           options->private_key};
    for (size_t i = 0; i < ARRAY_SIZE(files); i++)
        if (files[i] && access(files[i], R_OK) < 0) {
            buffer_printf(error, "cannot read %s: %m", files[i]);
            return STATUS_USAGE;
        }
    natsOptions *settings = NULL;
    natsStatus status = natsOptions_Create(&settings) ?: configure(settings, options);
    if (status)
        buffer_printf(error, "bad NATS settings: %s", cause_of(status));
    int result = status ? STATUS_USAGE : connect_with(settings, options->credentials, error);
    natsOptions_Destroy(settings);
    return result;
}

natsConnection *link_connection(void) {
    return connection;
}

size_t link_max_body(void) {
    return natsConnection_GetMaxPayload(connection) - HEADER_ROOM;
}

size_t link_size_of(const json_t *body) {
    AUTO_BUFFER struct buffer text = {0};
    json_write_value(&text, body);
    return text.size;
}

char *link_unique_name(void) {
    natsInbox *inbox = NULL;
    if (natsInbox_Create(&inbox))
        abort(); /* out of memory */
    char *name = xstrdup(inbox);
    natsInbox_Destroy(inbox);
    return name;
}

/* While it reconnects, the library would keep messages and send them when they are stale. */
static bool is_connected(void) {
    return natsConnection_Status(connection) == NATS_CONN_STATUS_CONNECTED;
}

void link_send(const char *subject, const char *reply, struct slice body) {
    if (!is_connected())
        return;
    if (reply)
        natsConnection_PublishRequest(connection, subject, reply, body.data, body.size);
    else
        natsConnection_Publish(connection, subject, body.data, body.size);
}

void link_send_json(const char *subject, const json_t *body) {
    AUTO_BUFFER struct buffer text = {0};
    json_write_value(&text, body);
    link_send(subject, NULL, buffer_slice(&text));
}

void link_subscribe(const char *subject, natsMsgHandler handler) {
    natsSubscription *subscription;
    natsStatus status;
    int64_t since = 0;
    while ((status = natsConnection_Subscribe(&subscription, connection, subject, handler, NULL)))
        link_stall(&since, cause_of(status));
}

json_t *link_parse(const natsMsg *message) {
    json_error_t error;
    return json_read((struct slice){natsMsg_GetData(message), natsMsg_GetDataLength(message)},
                     &error, NULL);
}

static natsStatus request_once(const struct link_message *request, int64_t timeout,
                               json_t **answer) {
    natsMsg *message = NULL, *reply = NULL;
    natsStatus status = is_connected() ? natsMsg_Create(&message, request->subject, NULL,
                                                        request->body.data, request->body.size)
                                       : NATS_NO_SERVER;
    if (!status && request->header)
        status = natsMsgHeader_Set(message, request->header, request->header_value);
    status =
        status ?: natsConnection_RequestMsg(&reply, connection, message, timeout / MILLISECOND);
    *answer = status ? NULL : link_parse(reply);
    natsMsg_Destroy(message);
    natsMsg_Destroy(reply);
    return status;
}

json_t *link_try(const struct link_message *request, int64_t timeout) {
    json_t *answer;
    request_once(request, timeout, &answer);
    return answer;
}

static bool is_passing(int code) {
    return code == -1 || code == JSNotEnabledErr || code == JSClusterNotAvailErr ||
           code == JSClusterNotLeaderErr || code == JSClusterIncompleteErr ||
           code == JSStreamSequenceNotMatchErr || code == JSStreamOfflineErr ||
           code == JSConsumerOfflineErr;
}

json_t *link_ask(const struct link_message *request) {
    static atomic_bool has_jetstream;
    for (int64_t since = 0;;) {
        AUTO_JSON json_t *answer = NULL;
        natsStatus status = request_once(request, REQUEST_TIMEOUT, &answer);
        if (answer && !is_passing(link_error(answer))) {
            has_jetstream = true;
            return json_incref(answer);
        }
        const char *why = answer ? link_error_text(answer) : natsStatus_GetText(status);
        if (status == NATS_NO_RESPONDERS && !has_jetstream) {
            why = "the server has no JetStream; start it with -js";
            if (give_up)
                give_up(why);
        }
        link_stall(&since, why);
    }
}

json_t *link_api(json_t *body, const char *format, ...) {
    char subject[1024] = "$JS.API.";
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(subject + strlen(subject), sizeof subject - strlen(subject), format, arguments);
    va_end(arguments);
    AUTO_BUFFER struct buffer text = {0};
    if (body)
        json_write_value(&text, body);
    json_decref(body);
    return link_ask(&(struct link_message){.subject = subject, .body = buffer_slice(&text)});
}

int link_error(const json_t *answer) {
    const json_t *error = json_object_get(answer, "error");
    return error ? (int)get_int(error, "err_code") ?: -1 : 0;
}

const char *link_error_text(const json_t *answer) {
    return get_text(json_object_get(answer, "error"), "description");
}

void link_stall(int64_t *since, const char *why) {
    static _Atomic int64_t quiet_until;
    int64_t now = clock_monotonic(), quiet = quiet_until;
    *since = *since ?: now;
    if (give_up && now - *since > PATIENCE)
        give_up(why);
    if (now - *since > SECOND && now > quiet &&
        atomic_compare_exchange_strong(&quiet_until, &quiet, now + PATIENCE))
        log_warning("waiting for NATS: %s", why);
    usleep(RETRY_PAUSE);
}
