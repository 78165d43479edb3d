/* The input is a config file. Its lines that start with "#>" hold JSON, which is tried as the
 * arguments of each task and as a `tune` of the first pool. */
#include "daemon/runner/arguments.h"
#include "proto/json_read.h"

#include <assert.h>
#include <sys/mman.h>
#include <unistd.h>
#include <unistr.h>

static void check_message(struct buffer *message) {
    assert(message->size > 0);
    assert(!u8_check((const uint8_t *)message->data, message->size));
    for (size_t i = 0; i < message->size; i++)
        assert((uint8_t)message->data[i] >= ' ');
}

static struct config *load(struct slice text, struct buffer *error) {
    int file = memfd_create("config", 0);
    assert(write(file, text.data, text.size) == (ssize_t)text.size);
    AUTO_FREE char *path = xasprintf("/proc/self/fd/%d", file);
    struct config *config = config_load(path, error);
    close(file);
    return config;
}

static void check_printing(const struct config *config) {
    AUTO_BUFFER struct buffer first = {0}, second = {0}, error = {0};
    config_print(config, &first);
    struct config *again = load(buffer_slice(&first), &error);
    assert(again);
    config_print(again, &second);
    assert(strcmp(buffer_text(&first), buffer_text(&second)) == 0);
    config_explain_traps(again, &second);
    config_unref(again);
}

static void check_tuning(const struct pool_settings *before, const json_t *changes) {
    AUTO_BUFFER struct buffer error = {0};
    struct pool_settings after = *before;
    if (pool_settings_tune(&after, changes, &error)) {
        assert(after.core_size >= 0 && after.core_size <= after.max_size && after.max_size > 0);
        assert(after.keep_alive > 0 || !after.allow_core_timeout);
        assert(after.queue_capacity > 0 || after.rejection != REJECTION_DISCARD_OLDEST);
    } else {
        check_message(&error);
        assert(after.core_size == before->core_size && after.max_size == before->max_size);
    }
}

static void check_arguments(const struct task_config *task, const json_t *args) {
    AUTO_BUFFER struct buffer first = {0}, second = {0}, error = {0};
    if (!arguments_check(task, args, slice_of("/caller"), &first, &error)) {
        check_message(&error);
        return;
    }
    json_error_t problem;
    json_auto_t *accepted = json_read(buffer_slice(&first), &problem, NULL);
    assert(accepted);
    assert(arguments_check(task, accepted, slice_of("/elsewhere"), &second, &error));
    assert(strcmp(buffer_text(&first), buffer_text(&second)) == 0);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    AUTO_BUFFER struct buffer error = {0};
    const char *at = (const char *)data, *end = at + size;
    struct config *config = load((struct slice){at, size}, &error);
    if (!config) {
        check_message(&error);
        return 0;
    }
    check_printing(config);
    while ((at = memmem(at, end - at, "\n#>", 3))) {
        const char *line = at + 3;
        at = memchr(line, '\n', end - line) ?: end;
        json_error_t problem;
        json_auto_t *value = json_read((struct slice){line, at - line}, &problem, NULL);
        check_tuning(&config->pools[0].settings, value);
        for (size_t i = 0; i < config->task_count; i++)
            check_arguments(&config->tasks[i], value);
    }
    config_unref(config);
    return 0;
}
