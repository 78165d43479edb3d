#include "config/setting.h"

#include "config/spelling.h"

#include <unictype.h>
#include <unistr.h>

#define MISSING_SPACE "a colon needs a space after it"

bool settings_expect_map(struct loader *loader, const struct node *node) {
    if (node->type == NODE_MAP || node_is_blank(node) || node_is_null(node))
        return true;
    if (node->type == NODE_LIST)
        return loader_fail(loader, "expected `name: value` pairs, not a list; remove the dashes");
    return loader_fail(loader, "expected `name: value` pairs, not \"%.80s\"; %s", node->text,
                       strchr(node->text, ':') ? MISSING_SPACE : "put each on a line of its own");
}

bool settings_expect_text(struct loader *loader, const struct node *node) {
    return node->type == NODE_SCALAR ||
           loader_fail(loader, "expected a single value, not %s; if this is text, put it in quotes",
                       node->type == NODE_LIST ? "a list" : "`name: value` pairs");
}

bool settings_check_name(struct loader *loader, const char *name, size_t longest) {
    const uint32_t letters = UC_CATEGORY_MASK_L | UC_CATEGORY_MASK_M | UC_CATEGORY_MASK_N;
    bool ok = *name && strlen(name) <= longest;
    ucs4_t character;
    for (const uint8_t *at = (const uint8_t *)name, *next; ok && *at; at = next) {
        next = u8_next(&character, at);
        ok = uc_is_general_category_withtable(character, letters) ||
             strchr(at == (const uint8_t *)name ? "_" : "_-.:@+", *at);
    }
    return ok || loader_fail(loader,
                             "a name starts with a letter, a digit or _, goes on with those or "
                             "- . : @ +, and has at most %zu bytes; rename it",
                             longest);
}

static bool fail_unknown_key(struct loader *loader, const struct setting *table,
                             const struct member *member) {
    AUTO_BUFFER struct buffer names = {0}, remedy = {0};
    size_t count = 0;
    for (; table[count].name; count++)
        buffer_add(&names, &table[count].name, sizeof table->name);
    spelling_add_suggestion(&remedy, member->key, (const char **)names.data, count);
    loader_enter(loader, member->key, member->line);
    return loader_fail(loader, "unknown setting; %s",
                       strchr(member->key, ':') ? MISSING_SPACE : buffer_text(&remedy));
}

bool settings_check_keys(struct loader *loader, const struct setting *table,
                         const struct node *map) {
    if (!settings_expect_map(loader, map))
        return false;
    for (size_t i = 0; i < map->count; i++) {
        const struct setting *setting = table;
        while (setting->name && strcmp(setting->name, map->members[i].key) != 0)
            setting++;
        if (!setting->name)
            return fail_unknown_key(loader, table, &map->members[i]);
    }
    return true;
}

static bool read_value(struct loader *loader, const struct setting *setting,
                       const struct node *value, void *field) {
    if (!setting->type->takes_any_node) {
        if (node_is_null(value))
            return true;
        if (node_is_blank(value))
            return loader_fail(loader, "has no value; give one, or remove the line");
        if (!settings_expect_text(loader, value))
            return false;
    }
    return setting->type->read(loader, setting, value, field);
}

bool settings_read_one(struct loader *loader, const struct setting *setting, const struct node *map,
                       void *owner) {
    for (size_t i = 0; i < map->count; i++) {
        const struct member *member = &map->members[i];
        if (strcmp(member->key, setting->name) != 0)
            continue;
        struct loader_place place = loader_enter(loader, member->key, member->line);
        if (!read_value(loader, setting, member->value, (char *)owner + setting->offset))
            return false;
        loader_leave(loader, place);
    }
    return true;
}

static bool applies(const struct setting *setting, struct variant variant) {
    return !setting->only || (setting->only & variant.bit);
}

bool settings_read(struct loader *loader, const struct setting *table, const struct node *map,
                   struct variant variant, void *owner) {
    if (!settings_check_keys(loader, table, map))
        return false;
    for (const struct setting *setting = table; setting->name; setting++) {
        if (applies(setting, variant)) {
            if (!settings_read_one(loader, setting, map, owner))
                return false;
        } else if (node_find(map, setting->name)) {
            return loader_fail(settings_blame(loader, map, setting->name),
                               "does not apply to %s; remove it", variant.name);
        }
    }
    return true;
}

struct loader *settings_blame(struct loader *loader, const struct node *map, const char *key) {
    const struct member *member = node_find(map, key);
    loader_enter(loader, key, member ? member->line : loader->line);
    return loader;
}

void settings_print_key(const char *key, int depth, struct buffer *out) {
    buffer_printf(out, "\n%*s", 2 * depth, "");
    spelling_add_yaml(out, key);
    buffer_add_char(out, ':');
}

void settings_print(const struct setting *table, struct variant variant, const void *owner,
                    int depth, struct buffer *out) {
    AUTO_BUFFER struct buffer value = {0};
    for (const struct setting *setting = table; setting->name; setting++) {
        value.size = 0;
        if (applies(setting, variant))
            setting->type->print(setting, (const char *)owner + setting->offset, &value);
        if (value.size == 0)
            continue;
        settings_print_key(setting->name, depth, out);
        if (value.data[0] != '\n')
            buffer_add_char(out, ' ');
        buffer_add(out, value.data, value.size);
    }
}
