#include "daemon/runner/plugin_copies.h"

#include "daemon/base/clock.h"
#include "daemon/runner/descriptors.h"
#include "daemon/runner/outcome.h"
#include "daemon/runner/plugin_instance.h"
#include "daemon/runner/program.h"
#include "proto/limits.h"

#include <assert.h>
#include <pthread.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <unistd.h>
#include <utlist.h>

#define CHECK_TIMEOUT (10 * SECOND)

/* One version of one file, shared by the configs that saw the same bytes. */
struct image {
    char *path;
    size_t size;
    int fd, users;
    const struct jobpool_plugin *loaded; /* once loaded, it stays: its code may have threads */
    struct image *prev, *next;
};

struct prepared {
    struct config *config;
    struct prepared *next;
    struct image *images[]; /* by task; NULL for other kinds */
};

/* Preparing is slow and owns the images; workers need only the list of configs. */
static pthread_mutex_t preparing_mutex = PTHREAD_MUTEX_INITIALIZER;
static pthread_mutex_t configs_mutex = PTHREAD_MUTEX_INITIALIZER;
static struct image *images;
static struct prepared *configs;

static bool image_holds(const struct image *image, struct slice contents) {
    if (image->size != contents.size)
        return false;
    void *bytes = mmap(NULL, image->size, PROT_READ, MAP_PRIVATE, image->fd, 0);
    if (bytes == MAP_FAILED)
        return false;
    bool same = memcmp(bytes, contents.data, contents.size) == 0;
    munmap(bytes, image->size);
    return same;
}

/* Sets errno on failure. */
static struct image *image_take(const char *path) {
    AUTO_BUFFER struct buffer contents = {0};
    if (!fd_read_file(path, &contents))
        return NULL;
    struct image *image;
    DL_FOREACH (images, image)
        if (strcmp(image->path, path) == 0 && image_holds(image, buffer_slice(&contents)))
            return image;
    int fd = fd_sealed_copy("plugin", buffer_slice(&contents));
    if (fd < 0)
        return NULL;
    image = xmalloc(sizeof *image);
    *image = (struct image){.path = xstrdup(path), .size = contents.size, .fd = fd};
    DL_PREPEND(images, image);
    return image;
}

static void prepared_free(struct prepared *prepared) {
    for (size_t i = 0; i < prepared->config->task_count; i++) {
        struct image *image = prepared->images[i];
        if (image && --image->users == 0 && !image->loaded) {
            DL_DELETE(images, image);
            close(image->fd);
            free(image->path);
            free(image);
        }
    }
    config_unref(prepared->config);
    free(prepared);
}

static void collect_complaint(void *complaint, enum run_stream stream, struct slice data) {
    struct buffer *text = complaint;
    if (stream == RUN_STDOUT && text->size < KIB)
        buffer_add(text, data.data, MIN(data.size, KIB));
}

/* Loading runs the library's own code, so the first try is in a process of its own. */
static bool check_in_host(const struct task_config *first, struct launch *launch,
                          struct buffer *error) {
    AUTO_BUFFER struct buffer complaint = {0};
    struct run_request request = {
        .task = first, .context = &complaint, .output = collect_complaint, .wake_fd = -1};
    struct run_outcome outcome = OUTCOME_SUCCESS;
    struct program program = {0};
    launch->takes_jobs = false;
    program_run(&program, launch, &request, &outcome);
    program_release(&program);
    bool passed = outcome.status == RUN_SUCCEEDED;
    if (outcome.status == RUN_EXIT && complaint.size)
        buffer_add(error, complaint.data, complaint.size);
    else if (!passed)
        buffer_printf(error, "a trial load failed: %s (task %s)", outcome.message, first->name);
    run_outcome_clear(&outcome);
    return passed;
}

/* Binds the task at `index`, and the later ones with the same file. */
static bool bind_tasks(struct prepared *prepared, size_t index, struct buffer *error) {
    const struct config *config = prepared->config;
    struct task_config trial = config->tasks[index];
    trial.cwd = "/";
    trial.timeout = CHECK_TIMEOUT;
    trial.kill_grace = trial.max_memory = 0;
    struct image *image = image_take(trial.plugin);
    if (!image) {
        buffer_printf(error, "%m (task %s)", trial.name);
        return false;
    }

    AUTO_LAUNCH struct launch launch;
    launch_init_host(&launch, &(struct run_request){.task = &trial}, image->fd);
    launch_add_word(&launch, "check");
    launch_add_word(&launch, trial.plugin);
    bool in_process = false;
    for (size_t i = index; i < config->task_count; i++) {
        const struct task_config *task = &config->tasks[i];
        if (task->kind == TASK_PLUGIN && strcmp(task->plugin, trial.plugin) == 0) {
            prepared->images[i] = image;
            image->users++;
            in_process |= task->in_process;
            launch_add_word(&launch, task->name);
            launch_add_word(&launch, task->function);
        }
    }
    if (!check_in_host(&trial, &launch, error))
        return false;
    if (in_process && !image->loaded)
        image->loaded = plugin_load(image->fd, error);
    return !in_process || image->loaded;
}

static bool bind_all(struct prepared *prepared, struct buffer *error) {
    const struct config *config = prepared->config;
    for (size_t i = 0; i < config->task_count; i++) {
        const struct task_config *task = &config->tasks[i];
        AUTO_BUFFER struct buffer cause = {0};
        if (task->kind == TASK_PLUGIN && !prepared->images[i] && !bind_tasks(prepared, i, &cause)) {
            buffer_printf(error, "%s: cannot use the plugin %s: %s", config->path, task->plugin,
                          buffer_text(&cause));
            return false;
        }
    }
    return true;
}

static void drop_configs(bool all) {
    struct prepared *prepared, *next;
    pthread_mutex_lock(&configs_mutex);
    LL_FOREACH_SAFE (configs, prepared, next) {
        if (all || prepared->config->references == 1) {
            LL_DELETE(configs, prepared);
            prepared_free(prepared);
        }
    }
    pthread_mutex_unlock(&configs_mutex);
}

bool plugin_copies_prepare(struct config *config, struct buffer *error) {
    struct prepared *prepared =
        xcalloc(1, sizeof *prepared + config->task_count * sizeof(struct image *));
    prepared->config = config_ref(config);
    pthread_mutex_lock(&preparing_mutex);
    drop_configs(false);
    bool bound = bind_all(prepared, error);
    if (bound) {
        pthread_mutex_lock(&configs_mutex);
        LL_PREPEND(configs, prepared);
        pthread_mutex_unlock(&configs_mutex);
    } else {
        prepared_free(prepared);
    }
    pthread_mutex_unlock(&preparing_mutex);
    return bound;
}

struct plugin_copy plugin_copies_find(const struct task_config *task) {
    struct prepared *prepared;
    pthread_mutex_lock(&configs_mutex);
    LL_SEARCH_SCALAR(configs, prepared, config, task->config);
    pthread_mutex_unlock(&configs_mutex);
    assert(prepared);
    const struct image *image = prepared->images[task - task->config->tasks];
    return (struct plugin_copy){image->fd, task->in_process ? image->loaded : NULL};
}

void plugin_copies_clear(void) {
    pthread_mutex_lock(&preparing_mutex);
    drop_configs(true);
    pthread_mutex_unlock(&preparing_mutex);
}
