/* Loading a config from text. Its folder is /proc/self/fd. */
#pragma once

#include "config/config.h"
#include "tests/unit/suite.h"

#include <sys/mman.h>
#include <unistd.h>

#define FOLDER "/proc/self/fd"
#define AUTO_CONFIG __attribute__((cleanup(release_config)))

static inline void release_config(struct config **config) {
    config_unref(*config);
}

static inline struct config *try_load(const char *text, struct buffer *error) {
    int file = memfd_create("config", 0);
    ck_assert_int_eq(write(file, text, strlen(text)), strlen(text));
    AUTO_FREE char *path = xasprintf(FOLDER "/%d", file);
    struct config *config = config_load(path, error);
    close(file);
    return config;
}

static inline struct config *load(const char *text) {
    AUTO_BUFFER struct buffer error = {0};
    struct config *config = try_load(text, &error);
    ck_assert_msg(config, "%s", buffer_text(&error));
    return config;
}

static inline void assert_holds(struct buffer *text, const char *part) {
    ck_assert_msg(strstr(buffer_text(text), part), "no '%s' in '%.999s'", part, text->data);
}
