#include "daemon/server/metrics_http.h"

#include "daemon/jobs/stats.h"

#include <dlfcn.h>
#include <microhttpd.h>
#include <unistd.h>

enum {
    MOST_CONNECTIONS = 16,
    IDLE_SECONDS = 10
};

/* libmicrohttpd brings GnuTLS, which would double the memory and the start-up time of the daemon
 * and of every runner. So it is loaded only when metrics_listen asks for it. */
#define FUNCTIONS(X)                                                                               \
    X(start_daemon)                                                                                \
    X(stop_daemon)                                                                                 \
    X(get_daemon_info)                                                                             \
    X(run)                                                                                         \
    X(get_timeout)                                                                                 \
    X(create_response_from_buffer) X(add_response_header) X(queue_response) X(destroy_response)

#define DECLARE(name) __typeof__(MHD_##name) *(name);
static struct { FUNCTIONS(DECLARE) } mhd;

static bool load_library(void) {
    void *library = dlopen("libmicrohttpd.so.12", RTLD_NOW);
#define LOAD(name) &&(mhd.name = dlsym(library, "MHD_" #name))
    return library FUNCTIONS(LOAD);
}

struct metrics_http {
    struct jobs *const *jobs;
    struct MHD_Daemon *daemon;
    uv_poll_t poll;
    uv_timer_t timer;
};

static enum MHD_Result answer(void *context, struct MHD_Connection *connection, const char *url,
                              const char *method, const char *version, const char *upload,
                              size_t *upload_size, void **state) {
    (void)version, (void)upload, (void)upload_size, (void)state;
    const struct metrics_http *metrics = context;
    unsigned status = MHD_HTTP_OK;
    struct buffer page = {0};
    if (strcmp(url, "/metrics") != 0)
        status = MHD_HTTP_NOT_FOUND;
    else if (strcmp(method, "GET") != 0 && strcmp(method, "HEAD") != 0)
        status = MHD_HTTP_METHOD_NOT_ALLOWED;
    if (status == MHD_HTTP_OK)
        stats_write_prometheus(*metrics->jobs, &page);
    else
        buffer_add_text(&page, "GET /metrics is all there is\n");
    struct MHD_Response *response =
        mhd.create_response_from_buffer(page.size, page.data, MHD_RESPMEM_MUST_FREE);
    mhd.add_response_header(response, "Content-Type", "text/plain; version=0.0.4; charset=utf-8");
    enum MHD_Result result = mhd.queue_response(connection, status, response);
    mhd.destroy_response(response);
    return result;
}

static void run(uv_timer_t *timer) {
    struct metrics_http *metrics = CONTAINER_OF(timer, struct metrics_http, timer);
    MHD_UNSIGNED_LONG_LONG milliseconds;
    mhd.run(metrics->daemon);
    if (mhd.get_timeout(metrics->daemon, &milliseconds) == MHD_YES)
        uv_timer_start(timer, run, milliseconds ?: 1, 0);
    else
        uv_timer_stop(timer);
}

static void on_readable(uv_poll_t *poll, int status, int events) {
    (void)status, (void)events;
    run(&CONTAINER_OF(poll, struct metrics_http, poll)->timer);
}

static int listen_on(const struct sockaddr_storage *address) {
    int fd = socket(address->ss_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    if (fd < 0)
        return -errno;
    setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int));
    if (bind(fd, (const struct sockaddr *)address, sizeof *address) == 0 &&
        listen(fd, SOMAXCONN) == 0)
        return fd;
    int error = -errno;
    close(fd);
    return error;
}

struct metrics_http *metrics_http_start(uv_loop_t *loop, const struct config *config,
                                        struct jobs *const *jobs, struct buffer *error) {
    if (!load_library()) {
        buffer_printf(error, "metrics_listen needs libmicrohttpd: %s", dlerror());
        return NULL;
    }
    struct metrics_http *metrics = xcalloc(1, sizeof *metrics);
    int fd = listen_on(&config->metrics_address);
    metrics->jobs = jobs;
    if (fd >= 0)
        metrics->daemon = mhd.start_daemon(
            MHD_USE_EPOLL, 0, NULL, NULL, answer, metrics, MHD_OPTION_LISTEN_SOCKET, fd,
            MHD_OPTION_CONNECTION_LIMIT, MOST_CONNECTIONS, MHD_OPTION_CONNECTION_TIMEOUT,
            IDLE_SECONDS, MHD_OPTION_END);
    if (!metrics->daemon) {
        buffer_printf(error, "metrics_listen: cannot listen on %s: %s", config->metrics_listen,
                      strerror(fd < 0 ? -fd : errno));
        free(metrics);
        return NULL;
    }
    uv_timer_init(loop, &metrics->timer);
    uv_poll_init(loop, &metrics->poll,
                 mhd.get_daemon_info(metrics->daemon, MHD_DAEMON_INFO_EPOLL_FD)->epoll_fd);
    uv_poll_start(&metrics->poll, UV_READABLE, on_readable);
    uv_timer_start(&metrics->timer, run, 0, 0);
    return metrics;
}

static void on_timer_closed(uv_handle_t *timer) {
    free(CONTAINER_OF(timer, struct metrics_http, timer));
}

static void on_poll_closed(uv_handle_t *poll) {
    uv_close((uv_handle_t *)&CONTAINER_OF(poll, struct metrics_http, poll)->timer, on_timer_closed);
}

void metrics_http_stop(struct metrics_http *metrics) {
    if (!metrics)
        return;
    uv_timer_stop(&metrics->timer);
    uv_close((uv_handle_t *)&metrics->poll, on_poll_closed);
    mhd.stop_daemon(metrics->daemon);
}
