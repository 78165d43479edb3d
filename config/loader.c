#include "config/loader.h"

#include "config/accounts.h"
#include "config/spelling.h"

#include <limits.h>
#include <stdarg.h>
#include <stdio.h>

struct loader_place loader_enter(struct loader *loader, const char *key, int line) {
    struct loader_place before = {loader->line, loader->key.size};
    if (loader->key.size)
        buffer_add_char(&loader->key, '.');
    buffer_add(&loader->key, key, strnlen(key, 128));
    loader->line = line;
    return before;
}

void loader_leave(struct loader *loader, struct loader_place place) {
    loader->line = place.line;
    loader->key.size = place.key_size;
}

bool loader_fail(struct loader *loader, const char *format, ...) {
    char cause[1024];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(cause, sizeof cause, format, arguments);
    va_end(arguments);

    AUTO_BUFFER struct buffer message = {0};
    if (loader->file && loader->line)
        buffer_printf(&message, "%s:%d: ", loader->file, loader->line);
    else if (loader->file)
        buffer_printf(&message, "%s: ", loader->file);
    if (loader->key.size)
        buffer_printf(&message, "%s: ", buffer_text(&loader->key));
    buffer_add_text(&message, cause);
    spelling_add_visible(loader->error, buffer_slice(&message));
    return false;
}

void *loader_keep(struct loader *loader, void *block) {
    buffer_add(&loader->config->blocks, &block, sizeof block);
    return block;
}

void *loader_array(struct loader *loader, size_t count, size_t size) {
    return loader_keep(loader, xcalloc(count, size));
}

char *loader_copy(struct loader *loader, const char *text) {
    return loader_keep(loader, xstrdup(text));
}

json_t *loader_keep_json(struct loader *loader, json_t *value) {
    json_array_append_new(loader->config->values, value);
    return value;
}

char *loader_path(struct loader *loader, const char *text) {
    bool is_empty = !*text;
    const char *base = loader->folder;
    if (text[0] == '~') {
        size_t length = strcspn(text, "/");
        AUTO_FREE char *name = xmemdup(text + 1, length - 1);
        if (!(base = accounts_home(loader, name)))
            return NULL;
        text += length + strspn(text + length, "/");
    }
    AUTO_BUFFER struct buffer path = {0};
    spelling_add_path(&path, slice_of(base), slice_of(text));
    if (is_empty || path.size >= PATH_MAX) {
        loader_fail(loader, "a path must have from 1 to %d bytes", PATH_MAX - 1);
        return NULL;
    }
    return loader_copy(loader, buffer_text(&path));
}
