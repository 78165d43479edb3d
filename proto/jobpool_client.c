/* This file is the whole installed library. It runs inside other people's programs, so it reports
 * a failed allocation instead of aborting, and cannot use daemon/base. */
#include "proto/jobpool_client.h"

#include "proto/paths.h"

#include <errno.h>
#include <resolv.h>
#include <stdarg.h>
#include <stdbool.h>
#include <string.h>
#include <sys/param.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <time.h>

enum {
    READ_BYTES = 64 * 1024
};

/* The bytes from `start` to `end` are yet to be consumed. */
struct fifo {
    char *data;
    size_t start, end, capacity;
};

struct jobpool {
    int socket;
    struct fifo input, output;
    size_t searched;    /* this much of the input holds no newline */
    json_t *message;    /* the one last parsed */
    bool awaits_bytes;  /* its raw bytes have not all come, so it is not yet delivered */
    int64_t unanswered; /* requests */
    bool subscribed;
};

__attribute__((format(printf, 3, 4))) static void
set_error(struct jobpool_error *error, const char *reason, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    snprintf(error->reason, sizeof error->reason, "%s", reason);
    vsnprintf(error->message, sizeof error->message, format, arguments);
    va_end(arguments);
}

static void set_no_memory(struct jobpool_error *error) {
    set_error(error, "no_memory", "out of memory");
}

static size_t fifo_size(const struct fifo *fifo) {
    return fifo->end - fifo->start;
}

static bool fifo_reserve(struct fifo *fifo, size_t room) {
    size_t size = fifo_size(fifo);
    if (fifo->start > size) {
        memcpy(fifo->data, fifo->data + fifo->start, size);
        fifo->start = 0;
        fifo->end = size;
    }
    if (fifo->capacity - fifo->end >= room)
        return true;
    size_t capacity = MAX(fifo->capacity * 2, fifo->end + room);
    char *data = realloc(fifo->data, capacity);
    if (!data)
        return false;
    fifo->data = data;
    fifo->capacity = capacity;
    return true;
}

static int fifo_add(const char *bytes, size_t size, void *context) {
    struct fifo *fifo = context;
    if (fifo->capacity - fifo->end < size && !fifo_reserve(fifo, size))
        return -1;
    memcpy(fifo->data + fifo->end, bytes, size);
    fifo->end += size;
    return 0;
}

/* A descriptor, or a negative errno. */
static int connect_to(const char *path) {
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    if (!*path) /* it would name an abstract socket, which any user can listen on */
        return -ENOENT;
    if (strlen(path) >= sizeof address.sun_path)
        return -ENAMETOOLONG;
    memcpy(address.sun_path, path, strlen(path) + 1);
    int descriptor = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
    if (descriptor < 0)
        return -errno;
    if (TEMP_FAILURE_RETRY(connect(descriptor, (struct sockaddr *)&address, sizeof address)) == 0)
        return descriptor;
    int cause = errno;
    close(descriptor);
    return -cause;
}

int jobpool_open_socket(const char *path, struct jobpool_error *error) {
    const char *variable = getenv("JOBPOOL_SOCKET");
    if (!path && variable && *variable)
        path = variable;
    char user_path[PATH_MAX];
    int first = connect_to(path ?: paths_write_user_socket(user_path));
    int last = first >= 0 || path ? first : connect_to(SYSTEM_SOCKET);
    if (last >= 0)
        return last;
    if (last == -EACCES)
        set_error(error, "forbidden",
                  "you may not open %s; ask to join the group that the daemon's socket_group names",
                  path ?: SYSTEM_SOCKET);
    else if (path)
        set_error(error, "no_daemon", "no daemon answers at %s (%s)", path, strerror(-last));
    else
        set_error(error, "no_daemon", "no daemon answers at %s (%s) or at %s (%s)", user_path,
                  strerror(-first), SYSTEM_SOCKET, strerror(-last));
    return -1;
}

jobpool *jobpool_adopt(int socket) {
    jobpool *client = calloc(1, sizeof *client);
    if (client)
        client->socket = socket;
    else
        close(socket);
    return client;
}

jobpool *jobpool_connect(const char *path, struct jobpool_error *error) {
    int socket = jobpool_open_socket(path, error);
    jobpool *client = socket < 0 ? NULL : jobpool_adopt(socket);
    if (socket >= 0 && !client)
        set_no_memory(error);
    return client;
}

void jobpool_close(jobpool *client) {
    if (!client)
        return;
    close(client->socket);
    json_decref(client->message);
    free(client->input.data);
    free(client->output.data);
    free(client);
}

int jobpool_send(jobpool *client, int64_t id, const char *method, json_t *params) {
    struct fifo *output = &client->output;
    size_t size = fifo_size(output);
    json_t *request = json_pack("{sssIssso*}", "jsonrpc", "2.0", "id", (json_int_t)id, "method",
                                method, "params", params);
    bool queued = request && json_dump_callback(request, fifo_add, output, JSON_COMPACT) == 0 &&
                  fifo_add("\n", 1, output) == 0;
    json_decref(request);
    if (!queued) {
        output->end = output->start + size;
        return -1;
    }
    client->unanswered++;
    client->subscribed |= strcmp(method, "subscribe") == 0;
    return 0;
}

struct pollfd jobpool_pollfd(const jobpool *client) {
    return (struct pollfd){client->socket, POLLIN | (fifo_size(&client->output) ? POLLOUT : 0), 0};
}

void jobpool_flush(jobpool *client) {
    struct fifo *output = &client->output;
    if (fifo_size(output) == 0)
        return;
    ssize_t size = send(client->socket, output->data + output->start, fifo_size(output),
                        MSG_DONTWAIT | MSG_NOSIGNAL);
    if (size >= 0) {
        output->start += size;
    } else if (errno != EAGAIN) {
        /* Reading goes on: the daemon may have said why it closed. */
        output->start = output->end;
        shutdown(client->socket, SHUT_WR);
    }
}

static bool read_some(jobpool *client, struct jobpool_error *error) {
    struct fifo *input = &client->input;
    if (!fifo_reserve(input, READ_BYTES)) {
        set_no_memory(error);
        return false;
    }
    ssize_t size =
        recv(client->socket, input->data + input->end, input->capacity - input->end, MSG_DONTWAIT);
    if (size > 0) {
        input->end += size;
    } else if (size == 0 || errno != EAGAIN) {
        set_error(error, "disconnected", "the daemon closed the connection");
        return false;
    }
    return true;
}

/* False until a whole line has come. One that is not JSON leaves `message` NULL. */
static bool parse_line(jobpool *client) {
    struct fifo *input = &client->input;
    size_t size = fifo_size(input);
    if (size == client->searched)
        return false;
    const char *line = input->data + input->start;
    const char *end = memchr(line + client->searched, '\n', size - client->searched);
    client->searched = end ? 0 : size;
    if (!end)
        return false;
    json_decref(client->message);
    client->message = json_loadb(line, end - line, JSON_ALLOW_NUL, NULL);
    input->start += end - line + 1;
    return true;
}

static enum jobpool_event take_message(jobpool *client, struct jobpool_reply *reply,
                                       struct jobpool_error *error) {
    if (!client->awaits_bytes && !parse_line(client))
        return JOBPOOL_NOTHING;
    const json_t *id = json_object_get(client->message, "id");
    json_t *result = json_object_get(client->message, "result");
    *reply = (struct jobpool_reply){.id = json_integer_value(id), .value = result};
    if (result) {
        if (json_object_get(result, "next_offset"))
            reply->size = json_integer_value(json_object_get(result, "size"));
        client->awaits_bytes = fifo_size(&client->input) < reply->size;
        if (client->awaits_bytes)
            return JOBPOOL_NOTHING;
        reply->bytes = client->input.data + client->input.start;
        client->input.start += reply->size;
        client->unanswered--;
        return JOBPOOL_RESULT;
    }
    if ((reply->value = json_object_get(client->message, "params")))
        return JOBPOOL_NOTIFICATION;
    const json_t *refusal = json_object_get(client->message, "error");
    reply->value = json_object_get(refusal, "data");
    set_error(error, json_string_value(json_object_get(reply->value, "reason")) ?: "disconnected",
              "%s",
              json_string_value(json_object_get(refusal, "message"))
                  ?: "the other end does not speak jobpool's protocol");
    if (!json_is_integer(id))
        return JOBPOOL_LOST;
    client->unanswered--;
    return JOBPOOL_REFUSAL;
}

static int64_t now_ms(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * INT64_C(1000) + now.tv_nsec / 1000000;
}

enum jobpool_event jobpool_receive(jobpool *client, int timeout_ms, struct jobpool_reply *reply,
                                   struct jobpool_error *error) {
    int64_t deadline = timeout_ms > 0 ? now_ms() + timeout_ms : 0;
    enum jobpool_event event;
    while ((event = take_message(client, reply, error)) == JOBPOOL_NOTHING) {
        jobpool_flush(client);
        struct pollfd ready = jobpool_pollfd(client);
        if (poll(&ready, 1, timeout_ms > 0 ? (int)MAX(deadline - now_ms(), 0) : timeout_ms) <= 0)
            break;
        if (!read_some(client, error))
            return JOBPOOL_LOST;
    }
    return event;
}

json_t *jobpool_call(jobpool *client, const char *method, json_t *params,
                     struct jobpool_error *error) {
    if (client->unanswered || client->subscribed) {
        json_decref(params);
        set_error(error, "busy", "other replies are due on this connection; use jobpool_receive");
        return NULL;
    }
    if (jobpool_send(client, 0, method, params) < 0) {
        set_no_memory(error);
        return NULL;
    }
    struct jobpool_reply reply;
    enum jobpool_event event;
    do
        event = jobpool_receive(client, -1, &reply, error);
    while (event == JOBPOOL_NOTHING);
    if (event == JOBPOOL_LOST)
        client->unanswered = 0; /* so that the next call, too, reports the loss */
    return event == JOBPOOL_RESULT ? json_incref(reply.value) : NULL;
}

static json_t *call_task(jobpool *client, const char *method, const char *task, json_t *args,
                         struct jobpool_error *error) {
    char cwd[PATH_MAX];
    json_t *folder = getcwd(cwd, sizeof cwd) ? jobpool_encode_bytes(cwd, strlen(cwd)) : NULL;
    return jobpool_call(client, method,
                        json_pack("{ssso*so*}", "task", task, "args", args, "cwd", folder), error);
}

int64_t jobpool_submit(jobpool *client, const char *task, json_t *args,
                       struct jobpool_error *error) {
    json_t *job = call_task(client, "submit", task, args, error);
    int64_t id = job ? json_integer_value(json_object_get(job, "id")) : -1;
    if (strcmp(json_string_value(json_object_get(job, "state")) ?: "", "discarded") == 0) {
        set_error(error, "rejected", "the pool is full, and job %lld was discarded", (long long)id);
        id = -1;
    }
    json_decref(job);
    return id;
}

json_t *jobpool_run(jobpool *client, const char *task, json_t *args, struct jobpool_error *error) {
    return call_task(client, "run", task, args, error);
}

json_t *jobpool_encode_bytes(const void *bytes, size_t size) {
    if (size == 0)
        return json_string("");
    json_t *value = memchr(bytes, 0, size) ? NULL : json_stringn(bytes, size);
    if (value)
        return value;
    size_t room = size / 3 * 4 + 8;
    char *text = malloc(room);
    if (text && b64_ntop(bytes, size, text, room) >= 0)
        value = json_pack("{ss}", "base64", text);
    free(text);
    return value;
}

char *jobpool_decode_bytes(const json_t *value, size_t *size) {
    const json_t *text = json_is_string(value) ? value : json_object_get(value, "base64");
    size_t room = json_string_length(text);
    char *bytes = json_is_string(text) ? malloc(room + 1) : NULL;
    if (!bytes)
        return NULL;
    ssize_t length = (ssize_t)room;
    if (text == value)
        memcpy(bytes, json_string_value(text), room);
    else
        length = b64_pton(json_string_value(text), (u_char *)bytes, room);
    if (length < 0) {
        free(bytes);
        return NULL;
    }
    bytes[length] = '\0';
    *size = length;
    return bytes;
}
