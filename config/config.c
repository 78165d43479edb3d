#include "config/accounts.h"
#include "config/sections.h"
#include "config/spelling.h"
#include "daemon/base/clock.h"
#include "proto/limits.h"
#include "proto/paths.h"

#include <arpa/inet.h>
#include <errno.h>
#include <libgen.h>
#include <stdio.h>
#include <sys/param.h>
#include <sys/un.h>
#include <unistd.h>

#define SYSTEM_FOLDER "/etc/jobpool/"
#define SYSTEM_STATE_DIR "/var/lib/jobpool"
#define DAY (86400 * SECOND)

enum {
    FILE_LIMIT = 8 * MIB,
    SOCKET_PATH_LIMIT = sizeof((struct sockaddr_un){0}).sun_path - 1,
};

/* No name is looked up, so that a start or a reload never waits for DNS. */
static bool parse_address(const char *text, struct sockaddr_storage *address) {
    const char *colon = strrchr(text, ':');
    int64_t port;
    if (!spelling_parse_int(colon ? colon + 1 : text, &port) || port < 1 || port > UINT16_MAX)
        return false;
    AUTO_FREE char *host = colon ? xmemdup(text, colon - text) : xstrdup("localhost");
    struct sockaddr_in *v4 = (struct sockaddr_in *)address;
    struct sockaddr_in6 *v6 = (struct sockaddr_in6 *)address;
    if (host[0] == '[' && host[strlen(host) - 1] == ']') {
        host[strlen(host) - 1] = '\0';
        *v6 = (struct sockaddr_in6){.sin6_family = AF_INET6, .sin6_port = htons(port)};
        return inet_pton(AF_INET6, host + 1, &v6->sin6_addr) == 1;
    }
    *v4 = (struct sockaddr_in){.sin_family = AF_INET, .sin_port = htons(port)};
    return inet_pton(AF_INET, strcmp(host, "localhost") ? host : "127.0.0.1", &v4->sin_addr) == 1;
}

static bool read_address(struct loader *loader, const struct setting *setting UNUSED,
                         const struct node *node, void *field) {
    struct config *config = CONTAINER_OF(field, struct config, metrics_listen);
    bool on;
    if (spelling_parse_bool(node->text, &on) && !on)
        return true;
    config->metrics_listen = loader_copy(loader, node->text);
    return parse_address(node->text, &config->metrics_address) ||
           loader_fail(loader,
                       "\"%.80s\" is not an IP address and a port; write 127.0.0.1:9464, "
                       "'[::1]:9464', or 0.0.0.0:9464 for every interface",
                       node->text);
}

static const struct setting_type setting_address = {false, read_address, settings_print_text};

static const struct setting config_table[] = {
    {SETTING(config, socket, setting_path)},
    {SETTING(config, socket_group, setting_group)},
    {SETTING(config, state_dir, setting_path)},
    {SETTING(config, error_log, setting_path)},
    {SETTING(config, drain_timeout, setting_duration)},
    {SETTING(config, stop_timeout, setting_duration)},
    {SETTING(config, keep_succeeded, setting_duration), .word = "forever",
     .word_value = LONGEST_DURATION},
    {SETTING(config, keep_failed, setting_duration), .word = "forever",
     .word_value = LONGEST_DURATION},
    {SETTING(config, max_history, setting_size), .min = 1},
    {SETTING(config, max_error_log, setting_size), .min = 1},
    {SETTING(config, max_queued_bytes, setting_size), .min = 1},
    {SETTING(config, max_connections, setting_int), .min = 1, .max = 1000000},
    {SETTING(config, max_connections_per_user, setting_int), .min = 1, .max = 1000000},
    {SETTING(config, metrics_listen, setting_address)},
    {SETTING(config, pools, setting_pools)},
    {SETTING(config, tasks, setting_tasks)},
    {0},
};

char *config_default_path(void) {
    return geteuid() == 0 ? xstrdup(SYSTEM_FOLDER "jobpool.yaml") : paths_user_config();
}

static bool read_file(struct loader *loader, struct buffer *text) {
    FILE *file = fopen(loader->file, "re");
    if (!file)
        return loader_fail(loader, "cannot open the config: %m%s",
                           errno == ENOENT ? "; create it, or name another with --config" : "");
    size_t size;
    do {
        size = fread(buffer_reserve(text, 64 * KIB), 1, 64 * KIB, file);
        text->size += size;
    } while (size && text->size <= FILE_LIMIT);
    bool ok = !ferror(file) || loader_fail(loader, "cannot read the config: %m");
    fclose(file);
    return ok && (text->size <= FILE_LIMIT ||
                  loader_fail(loader, "the config is over the limit of %d MiB", FILE_LIMIT / MIB));
}

/* Symbolic links stay as they are, so that a reload follows one that has been switched. */
static bool locate(struct loader *loader) {
    AUTO_FREE char *cwd = loader->file[0] == '/' ? xstrdup("/") : getcwd(NULL, 0);
    if (!cwd)
        return loader_fail(loader, "cannot find the current folder: %m; give the full path");
    AUTO_BUFFER struct buffer path = {0};
    spelling_add_path(&path, slice_of(cwd), slice_of(loader->file));
    loader->config->path = loader_copy(loader, buffer_text(&path));
    loader->folder = dirname(loader_copy(loader, path.data));
    return true;
}

/* Whether a top-level key is only there to hold anchors. */
static bool is_template(const struct member *member) {
    const char *names[ARRAY_SIZE(config_table) - 1];
    for (size_t i = 0; i < ARRAY_SIZE(names); i++)
        names[i] = config_table[i].name;
    return strncmp(member->key, "x-", 2) == 0 || member->key[0] == '.' ||
           (member->value->is_aliased &&
            !config_closest_word(member->key, names, ARRAY_SIZE(names)));
}

static bool settle_paths(struct loader *loader, const struct node *map) {
    struct config *config = loader->config;
    bool is_system =
        geteuid() == 0 || strncmp(config->path, SYSTEM_FOLDER, strlen(SYSTEM_FOLDER)) == 0;
    if (!config->socket)
        config->socket =
            loader_keep(loader, is_system ? xstrdup(SYSTEM_SOCKET) : paths_user_socket());
    if (!config->state_dir)
        config->state_dir =
            loader_keep(loader, is_system ? xstrdup(SYSTEM_STATE_DIR) : paths_user_state_dir());
    if (!config->error_log)
        config->error_log = loader_keep(loader, xasprintf("%s/errors.jsonl", config->state_dir));
    return strlen(config->socket) <= SOCKET_PATH_LIMIT ||
           loader_fail(settings_blame(loader, map, "socket"),
                       "the path is too long: Linux allows a socket %d bytes, and %.200s has %zu; "
                       "set a shorter one",
                       SOCKET_PATH_LIMIT, config->socket, strlen(config->socket));
}

static bool read_root(struct loader *loader, const struct node *root) {
    struct config *config = loader->config;
    loader->line = 1;
    if (!root)
        return loader_fail(loader, "the config is empty; it needs at least `tasks: {}`");
    if (!settings_expect_map(loader, root))
        return false;
    AUTO_FREE struct member *members = xcalloc(root->count, sizeof *members);
    struct node map = {.type = NODE_MAP, .members = members};
    for (size_t i = 0; i < root->count; i++)
        if (!is_template(&root->members[i]))
            members[map.count++] = root->members[i];
    if (!settings_read(loader, config_table, &map, ANY_VARIANT, config))
        return false;
    if (!config->tasks)
        return loader_fail(settings_blame(loader, &map, "tasks"),
                           "is missing; list the tasks under it, or write `tasks: {}` for none");
    if (config->pool_count == 0)
        pools_find(loader, "default");
    if (!node_find(&map, "drain_timeout"))
        config->drain_timeout = MIN(config->drain_timeout, config->stop_timeout);
    return settle_paths(loader, &map);
}

struct config *config_load(const char *path, struct buffer *error) {
    static atomic_uint generations;
    struct config *config = xmalloc(sizeof *config);
    *config = (struct config){
        .references = 1,
        .socket_group = (gid_t)-1,
        .drain_timeout = 30 * SECOND,
        .stop_timeout = 90 * SECOND,
        .keep_succeeded = DAY,
        .keep_failed = 30 * DAY,
        .max_history = INT64_C(4096) * MIB,
        .max_error_log = 100 * MIB,
        .max_queued_bytes = 320 * MIB,
        .max_connections = 16384,
        .max_connections_per_user = 12288,
        .values = json_array(),
    };
    struct loader loader = {
        .config = config, .error = error, .file = path, .pool_indexes = json_object()};
    AUTO_BUFFER struct buffer text = {0};
    struct document document = {0};
    bool ok = read_file(&loader, &text) && locate(&loader) &&
              document_parse(&loader, buffer_slice(&text), &document) &&
              read_root(&loader, document.root);
    document_free(&document);
    buffer_free(&loader.key);
    buffer_free(&loader.known_users);
    json_decref(loader.pool_indexes);
    if (!ok) {
        config_unref(config);
        return NULL;
    }
    config->generation = ++generations;
    return config;
}

struct config *config_ref(struct config *config) {
    atomic_fetch_add_explicit(&config->references, 1, memory_order_relaxed);
    return config;
}

void config_unref(struct config *config) {
    if (!config || atomic_fetch_sub(&config->references, 1) > 1)
        return;
    for (size_t i = 0; i < config->blocks.size / sizeof(void *); i++)
        free(((void **)config->blocks.data)[i]);
    buffer_free(&config->blocks);
    json_decref(config->values);
    free(config);
}

void config_print(const struct config *config, struct buffer *out) {
    buffer_add_text(out, "# The effective config, with every default filled in.");
    settings_print(config_table, ANY_VARIANT, config, 0, out);
    buffer_add_char(out, '\n');
}
