#include "config/sections.h"
#include "config/spelling.h"
#include "daemon/base/clock.h"
#include "proto/json_write.h"

#include <sched.h>
#include <stdio.h>
#include <sys/param.h>
#include <unistd.h>

enum {
    NAME_LIMIT = 64,
    WORKER_LIMIT = 32768,
    PREFIX_SIZE = sizeof((struct pool_settings){0}).thread_name_prefix,
};

const char *const pool_growth_names[] = {"queue_first", "threads_first", NULL};
const char *const pool_rejection_names[] = {"abort",          "caller_runs", "discard",
                                            "discard_oldest", "block",       NULL};

static bool read_prefix(struct loader *loader, const struct setting *setting UNUSED,
                        const struct node *node, void *field) {
    AUTO_BUFFER struct buffer visible = {0};
    spelling_add_visible(&visible, slice_of(node->text));
    if (visible.size >= PREFIX_SIZE || strcmp(buffer_text(&visible), node->text) != 0)
        return loader_fail(loader, "use at most %d bytes of printable text", PREFIX_SIZE - 1);
    snprintf(field, PREFIX_SIZE, "%s", node->text);
    return true;
}

static void print_prefix(const struct setting *setting UNUSED, const void *field,
                         struct buffer *out) {
    spelling_add_yaml(out, field);
}

static const struct setting_type setting_prefix = {false, read_prefix, print_prefix};

static const struct setting pool_table[] = {
    {SETTING(pool_settings, core_size, setting_int), .max = WORKER_LIMIT},
    {SETTING(pool_settings, max_size, setting_int), .min = 1, .max = WORKER_LIMIT},
    {SETTING(pool_settings, queue_capacity, setting_int64), .max = INT32_MAX, .word = "unbounded",
     .word_value = CONFIG_UNBOUNDED},
    {SETTING(pool_settings, keep_alive, setting_duration)},
    {SETTING(pool_settings, allow_core_timeout, setting_bool)},
    {SETTING(pool_settings, prestart, setting_bool)},
    {SETTING(pool_settings, growth, setting_choice), .choices = pool_growth_names},
    {SETTING(pool_settings, rejection, setting_choice), .choices = pool_rejection_names},
    {SETTING(pool_settings, thread_name_prefix, setting_prefix)},
    {0},
};

/* Of two settings that clash, blames one that `map` sets. */
static struct loader *blame(struct loader *loader, const struct node *map, const char *one,
                            const char *other) {
    return settings_blame(loader, map, node_find(map, one) ? one : other);
}

static bool check_possible(struct loader *loader, const struct node *map,
                           const struct pool_settings *pool) {
    if (pool->core_size > pool->max_size)
        return loader_fail(blame(loader, map, "max_size", "core_size"),
                           "core_size (%d) is above max_size (%d); lower core_size or raise "
                           "max_size",
                           pool->core_size, pool->max_size);
    if (pool->allow_core_timeout && pool->keep_alive == 0)
        return loader_fail(blame(loader, map, "keep_alive", "allow_core_timeout"),
                           "with allow_core_timeout and a keep_alive of 0, no worker would be "
                           "reused; raise keep_alive or turn allow_core_timeout off");
    if (pool->rejection == REJECTION_DISCARD_OLDEST && pool->queue_capacity == 0)
        return loader_fail(blame(loader, map, "rejection", "queue_capacity"),
                           "discard_oldest has nothing to discard with a queue_capacity of 0 "
                           "(direct hand-off); raise queue_capacity or choose another rejection");
    return true;
}

static int cpu_count(void) {
    cpu_set_t cpus;
    return sched_getaffinity(0, sizeof cpus, &cpus) == 0 ? CPU_COUNT(&cpus)
                                                         : (int)sysconf(_SC_NPROCESSORS_ONLN);
}

static bool add_pool(struct loader *loader, const char *name, const struct node *map) {
    struct config *config = loader->config;
    json_object_set_new_nocheck(loader->pool_indexes, name, json_integer(config->pool_count));
    struct pool_config *pool = &config->pools[config->pool_count++];
    struct pool_settings *settings = &pool->settings;
    pool->name = loader_copy(loader, name);
    *settings = (struct pool_settings){
        .core_size = -1, .queue_capacity = 1000000, .keep_alive = 60 * SECOND};
    snprintf(settings->thread_name_prefix, PREFIX_SIZE, "%s-", name);
    if (!settings_read(loader, pool_table, map, ANY_VARIANT, settings))
        return false;
    if (settings->core_size < 0)
        settings->core_size = MIN(cpu_count(), settings->max_size ?: WORKER_LIMIT);
    if (settings->max_size == 0)
        settings->max_size = MAX(settings->core_size, 1);
    return check_possible(loader, map, settings);
}

static bool read_pools(struct loader *loader, const struct setting *setting UNUSED,
                       const struct node *map, void *field) {
    if (!settings_expect_map(loader, map))
        return false;
    /* One more, for the implicit default. */
    *(struct pool_config **)field =
        loader_array(loader, map->count + 1, sizeof(struct pool_config));
    for (size_t i = 0; i < map->count; i++) {
        const struct member *member = &map->members[i];
        struct loader_place place = loader_enter(loader, member->key, member->line);
        if (!settings_check_name(loader, member->key, NAME_LIMIT) ||
            !add_pool(loader, member->key, member->value))
            return false;
        loader_leave(loader, place);
    }
    return true;
}

const struct pool_config *pools_find(struct loader *loader, const char *name) {
    struct config *config = loader->config;
    const json_t *index = json_object_get(loader->pool_indexes, name);
    if (index)
        return &config->pools[json_integer_value(index)];
    if (strcmp(name, "default") != 0)
        return NULL;
    if (!config->pools)
        config->pools = loader_array(loader, 1, sizeof *config->pools);
    add_pool(loader, name, &(struct node){.type = NODE_MAP});
    return &config->pools[config->pool_count - 1];
}

static void print_pools(const struct setting *setting UNUSED, const void *field,
                        struct buffer *out) {
    const struct config *config = CONTAINER_OF(field, struct config, pools);
    for (size_t i = 0; i < config->pool_count; i++) {
        settings_print_key(config->pools[i].name, 1, out);
        settings_print(pool_table, ANY_VARIANT, &config->pools[i].settings, 2, out);
    }
}

const struct setting_type setting_pools = {true, read_pools, print_pools};

/* The changes are read as if they were a pool in the file, with every value in quotes. */
bool pool_settings_tune(struct pool_settings *settings, const json_t *changes,
                        struct buffer *error) {
    size_t count = json_object_size(changes);
    AUTO_FREE struct member *members = xcalloc(count, sizeof *members);
    AUTO_FREE struct node *values = xcalloc(count, sizeof *values);
    struct node map = {.type = NODE_MAP, .members = members};
    const char *key;
    json_t *value;
    json_object_foreach ((json_t *)changes, key, value) {
        if (strcmp(key, "pool") == 0 || json_is_null(value))
            continue;
        struct node *node = &values[map.count];
        struct buffer text = {0};
        if (json_is_string(value) && strlen(json_string_value(value)) == json_string_length(value))
            buffer_add_text(&text, json_string_value(value));
        else
            json_write_value(&text, value);
        node->type = json_is_object(value)  ? NODE_MAP
                     : json_is_array(value) ? NODE_LIST
                                            : NODE_SCALAR;
        node->text = buffer_text(&text);
        members[map.count++] = (struct member){.key = key, .value = node};
    }
    struct loader loader = {.error = error};
    struct pool_settings tuned = *settings;
    bool ok = settings_read(&loader, pool_table, &map, ANY_VARIANT, &tuned) &&
              check_possible(&loader, &map, &tuned);
    if (ok)
        *settings = tuned;
    for (size_t i = 0; i < map.count; i++)
        free((char *)values[i].text);
    buffer_free(&loader.key);
    return ok;
}
