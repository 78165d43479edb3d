#include "tests/unit/runner/harness.h"

#include "daemon/runner/descriptors.h"
#include "daemon/runner/tree.h"
#include "proto/json_write.h"

#include <errno.h>
#include <fcntl.h>
#include <ftw.h>
#include <glob.h>
#include <poll.h>
#include <signal.h>
#include <stdarg.h>
#include <stdio.h>
#include <sys/eventfd.h>
#include <sys/pidfd.h>
#include <unistd.h>

struct run_outcome outcome;
struct buffer out, err;
char scratch[] = "/tmp/jobpool-runner-XXXXXX";
struct runner_set *runners;
struct config *config;

static int wake_fd;
static bool stopping;

/* Runners are this program too, and Check owns main(). */
__attribute__((constructor)) static void play_runner(int argc, char **argv) {
    runner_main_if_asked(argc, argv);
}

static void set_up(void) {
    ck_assert(mkdtemp(scratch) && chmod(scratch, 0755) == 0 && chdir(scratch) == 0);
    AUTO_BUFFER struct buffer error = {0};
    ck_assert(runner_system_start(scratch, &error));
    runners = runner_set_new();
    wake_fd = eventfd(0, EFD_NONBLOCK);
}

static int remove_entry(const char *path, const struct stat *status, int type, struct FTW *place) {
    (void)status, (void)type, (void)place;
    return remove(path);
}

static void tear_down(void) {
    runner_set_free(runners);
    runner_system_stop();
    if (config)
        config_unref(config);
    run_outcome_clear(&outcome);
    buffer_free(&out);
    buffer_free(&err);
    ck_assert_int_eq(nftw(scratch, remove_entry, 8, FTW_DEPTH | FTW_PHYS), 0);
    ck_assert_uint_eq(count_descendants(), 0);
}

TCase *add_case(Suite *suite, const char *name) {
    TCase *tests = tcase_create(name);
    tcase_add_checked_fixture(tests, set_up, tear_down);
    suite_add_tcase(suite, tests);
    return tests;
}

static void write_bytes(const char *path, struct slice bytes) {
    AUTO_CLOSE int fd = open(path, O_WRONLY | O_CREAT | O_TRUNC, 0700);
    ck_assert(fd_write_all(fd, bytes.data, bytes.size));
}

void write_file(const char *path, const char *text) {
    write_bytes(path, slice_of(text));
}

void install(const char *built, const char *name) {
    AUTO_FREE char *path = xasprintf("%s/%s", getenv("JOBPOOL_BUILD"), built);
    AUTO_BUFFER struct buffer contents = {0};
    ck_assert_msg(fd_read_file(path, &contents), "cannot read %s", path);
    write_bytes(name, buffer_slice(&contents));
}

const char *try_tasks(const char *tasks) {
    static struct buffer error;
    error.size = 0;
    AUTO_FREE char *text = xasprintf("{socket: s, state_dir: ., tasks: {%s}}\n", tasks);
    write_file("jobpool.yaml", text);
    struct config *loaded = config_load("jobpool.yaml", &error);
    ck_assert_msg(loaded, "%s", buffer_text(&error));
    bool prepared = runner_system_prepare(loaded, &error);
    struct config *unused = prepared ? config : loaded;
    if (prepared)
        config = loaded;
    if (unused)
        config_unref(unused);
    return prepared ? NULL : buffer_text(&error);
}

void use_tasks(const char *format, ...) {
    char tasks[8192];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(tasks, sizeof tasks, format, arguments);
    va_end(arguments);
    const char *error = try_tasks(tasks);
    ck_assert_msg(!error, "%s", error);
}

void use_script(const char *settings, const char *script) {
    AUTO_BUFFER struct buffer quoted = {0};
    json_write_text(&quoted, slice_of(script));
    use_tasks("t: {%s shell: %s}", settings, buffer_text(&quoted));
}

static void collect(void *context, enum run_stream stream, struct slice data) {
    const struct job *job = context;
    buffer_add(stream == RUN_STDOUT ? &out : &err, data.data, data.size);
    if (job->on_output)
        job->on_output();
    if (job->stop_on && strstr(buffer_text(&out), job->stop_on)) {
        stopping = true;
        eventfd_write(wake_fd, 1);
    }
}

static bool should_stop(void *context) {
    (void)context;
    return stopping;
}

void run_job(const struct job *job) {
    static int64_t last_id;
    struct run_request request = {.job_id = ++last_id,
                                  .attempt = 3,
                                  .args = slice_of(job->args ? job->args : "{}"),
                                  .input = job->input,
                                  .cwd = job->cwd,
                                  .context = (void *)job,
                                  .output = collect,
                                  .should_stop = should_stop,
                                  .wake_fd = wake_fd};
    for (size_t i = 0; i < config->task_count; i++)
        if (strcmp(config->tasks[i].name, job->task ? job->task : "t") == 0)
            request.task = &config->tasks[i];
    ck_assert_ptr_nonnull(request.task);
    run_outcome_clear(&outcome);
    out.size = err.size = 0;
    stopping = job->stop_on && !job->stop_on[0];
    eventfd_write(wake_fd, 1); /* a wake-up for no reason must do no harm */
    runner_run(runners, &request, &outcome);
}

size_t count_descendants(void) {
    AUTO_FREE struct process *found = NULL;
    return tree_list(NULL, NULL, &found);
}

size_t count_descriptors(void) {
    glob_t found;
    ck_assert_int_eq(glob("/proc/self/fd/*", 0, NULL, &found), 0);
    size_t count = found.gl_pathc;
    globfree(&found);
    return count;
}

bool is_gone(pid_t pid) {
    ck_assert_int_gt(pid, 1);
    return kill(pid, 0) < 0 && errno == ESRCH;
}

void await_death(pid_t pid) {
    AUTO_CLOSE int fd = pidfd_open(pid, 0);
    if (fd >= 0)
        poll(&(struct pollfd){fd, POLLIN, 0}, 1, -1);
}

void assert_pids_gone(int count) {
    char *at = (char *)buffer_text(&out);
    while (count-- > 0)
        ck_assert(is_gone(strtol(at, &at, 10)));
}
