/* The C client of jobpoold. Methods, params and results are those of the protocol, as jansson
 * values.
 *
 *     struct jobpool_error error;
 *     jobpool *client = jobpool_connect(NULL, &error);
 *     if (!client || jobpool_submit(client, "report", json_pack("{si}", "day", 7), &error) < 0)
 *         fprintf(stderr, "%s\n", error.message);
 *     jobpool_close(client);
 *
 * One thread at a time may use a client. Functions take over the `params` or `args` they are given,
 * also when they fail; NULL stands for none. Nothing here prints, exits or raises SIGPIPE. */
#ifndef JOBPOOL_CLIENT_H
#define JOBPOOL_CLIENT_H

#include <jansson.h>
#include <poll.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef struct jobpool jobpool;

struct jobpool_error {
    /* The daemon's `data.reason`, or one of the library's own: no_daemon, forbidden (the socket may
     * not be opened), disconnected (a request in flight may have taken effect), busy, no_memory. */
    char reason[32];
    char message[4096];
};

/* A NULL `path` means JOBPOOL_SOCKET, or else the user's daemon and then the system's. */
jobpool *jobpool_connect(const char *path, struct jobpool_error *error);
/* The two halves of jobpool_connect. The first returns a descriptor or -1. The second takes over
 * any connected stream socket, and returns NULL when out of memory. */
int jobpool_open_socket(const char *path, struct jobpool_error *error);
jobpool *jobpool_adopt(int socket);
/* Accepts NULL. Jobs go on. */
void jobpool_close(jobpool *client);

/* Sends a request and waits for its result, which the caller then owns; NULL on an error. While
 * pipelined requests are unanswered, and after `subscribe`, it fails with the reason `busy`. */
json_t *jobpool_call(jobpool *client, const char *method, json_t *params,
                     struct jobpool_error *error);
/* The job's id once it is on disk, or -1. */
int64_t jobpool_submit(jobpool *client, const char *task, json_t *args,
                       struct jobpool_error *error);
/* The job once it has ended, or NULL. A job that failed is a result: look at its `state`. */
json_t *jobpool_run(jobpool *client, const char *task, json_t *args, struct jobpool_error *error);

/* Pipelining: queue requests with jobpool_send, then call jobpool_receive, which writes them out
 * while it reads. Neither side can thus block the other. */

enum jobpool_event {
    JOBPOOL_LOST = -1,   /* the connection is over; `error` says why */
    JOBPOOL_NOTHING,     /* the time is up, or a signal came */
    JOBPOOL_RESULT,      /* request `id` has a result */
    JOBPOOL_REFUSAL,     /* request `id` was refused; `error` says why */
    JOBPOOL_NOTIFICATION /* from `subscribe` */
};

/* Its pointers are valid until the client next receives or calls. */
struct jobpool_reply {
    int64_t id;
    json_t *value;     /* the result, the error's `data`, or the notification's params */
    const char *bytes; /* what followed a reply to `output` with `raw` */
    size_t size;
};

/* Never blocks. `id` is any number by which the caller will know the reply. Returns 0, or -1 when
 * out of memory. */
int jobpool_send(jobpool *client, int64_t id, const char *method, json_t *params);
/* Writes as much of what is queued as the socket takes now, to give the daemon a head start. */
void jobpool_flush(jobpool *client);
/* A negative `timeout_ms` is no limit. */
enum jobpool_event jobpool_receive(jobpool *client, int timeout_ms, struct jobpool_reply *reply,
                                   struct jobpool_error *error);
/* For an event loop: what to poll for once jobpool_receive has returned JOBPOOL_NOTHING. */
struct pollfd jobpool_pollfd(const jobpool *client);

/* The protocol's form of any bytes: a string, or {"base64": ...}. NULL when out of memory. */
json_t *jobpool_encode_bytes(const void *bytes, size_t size);
/* The reverse, followed by a NUL; free() it. NULL if `value` has neither form. */
char *jobpool_decode_bytes(const json_t *value, size_t *size);

#ifdef __cplusplus
}
#endif

#endif
