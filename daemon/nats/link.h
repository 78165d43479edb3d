/* The process's one connection to NATS, and requests that ride out reconnections and elections.
 * Any thread may call once link_open has succeeded. The caller owns the JSON that it gets. */
#pragma once

#include "daemon/cli/session.h"

#include <nats/nats.h>

struct link_options {
    const char *servers; /* URLs, with commas between them */
    const char *credentials, *ca, *certificate, *private_key;
};

struct link_message {
    const char *subject;
    const char *header, *header_value; /* or NULL */
    struct slice body;
};

/* Returns a cli_status, with the cause in `error`. If the server later stays unusable for half a
 * minute, `on_giving_up` is called, and must not return. Without it, requests try for ever. */
int link_open(const struct link_options *options, void (*on_giving_up)(const char *why),
              struct buffer *error);
natsConnection *link_connection(void);
/* The largest body that fits in a message together with our headers. */
size_t link_max_body(void);
size_t link_size_of(const json_t *body);
/* Unlike any other on any host, and fit to be a reply subject. The caller frees it. */
char *link_unique_name(void);

/* Dropped while there is no connection. `reply` may be NULL. */
void link_send(const char *subject, const char *reply, struct slice body);
void link_send_json(const char *subject, const json_t *body);
/* `handler` runs on a thread of its own, and destroys the messages. */
void link_subscribe(const char *subject, natsMsgHandler handler);
json_t *link_parse(const natsMsg *message);

/* One attempt. NULL if nobody answers in time. */
json_t *link_try(const struct link_message *request, int64_t timeout);
/* Repeats the request until JetStream gives a lasting answer, which may be an error. */
json_t *link_ask(const struct link_message *request);
/* The same for the API subject $JS.API.<format>. Takes over `body`, which may be NULL. */
json_t *link_api(json_t *body, const char *format, ...) PRINTF_LIKE(2);
/* The jsErrCode of an answer: 0 for success, -1 for an error without a code. */
int link_error(const json_t *answer);
const char *link_error_text(const json_t *answer);

/* Pauses between the attempts of a loop, reports a long wait, and gives up when it is time.
 * `*since` starts as 0. */
void link_stall(int64_t *since, const char *why);
