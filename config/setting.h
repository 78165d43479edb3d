/* Settings are rows of tables, from which reading, tuning, printing and suggestions all work. */
#pragma once

#include "config/document.h"

#define UNUSED __attribute__((unused))

struct setting;

struct setting_type {
    /* Takes any node. Otherwise `read` sees only a scalar that is neither blank nor null. */
    bool takes_any_node;
    bool (*read)(struct loader *loader, const struct setting *setting, const struct node *node,
                 void *field);
    /* Appends the value, or nothing to have the setting left out. */
    void (*print)(const struct setting *setting, const void *field, struct buffer *out);
};

/* A table ends with an empty row, and is read in its own order, not the file's. */
struct setting {
    const char *name;
    const struct setting_type *type;
    size_t offset;
    unsigned only; /* the variants it applies to; 0 for all */
    int64_t min, max;
    const char *word; /* a number may be given as this word instead, which means word_value */
    int64_t word_value;
    const char *const *choices; /* ends in NULL */
};

/* The start of a row for `field` of `struct owner`. */
#define SETTING(owner, field, setting_type)                                                        \
    .name = #field, .type = &(setting_type), .offset = offsetof(struct owner, field)

/* A century: as good as for ever, and far from overflowing when added to a time. */
#define LONGEST_DURATION (INT64_C(36500) * 86400 * 1000000)

/* The fields are int, int64_t (three), bool, an enum, and char * (two). */
extern const struct setting_type setting_int, setting_int64, setting_duration, setting_size,
    setting_bool, setting_choice, setting_text, setting_path;

/* What is being described, where that decides which rows apply: a task's kind, a param's type. */
struct variant {
    unsigned bit;
    const char *name;
};

#define ANY_VARIANT ((struct variant){~0U, NULL})

/* Checks that `node` is a map, or left empty, which counts as a map without members. */
bool settings_expect_map(struct loader *loader, const struct node *node);
/* Checks that `node` is a scalar. */
bool settings_expect_text(struct loader *loader, const struct node *node);
/* Checks the name of a pool or a task. */
bool settings_check_name(struct loader *loader, const char *name, size_t longest);
bool settings_check_keys(struct loader *loader, const struct setting *table,
                         const struct node *map);
bool settings_read_one(struct loader *loader, const struct setting *setting, const struct node *map,
                       void *owner);
/* Checks the keys of `map` and stores its values in `owner`. */
bool settings_read(struct loader *loader, const struct setting *table, const struct node *map,
                   struct variant variant, void *owner);
/* Makes the next failure point at this key of `map`, if it is there. */
struct loader *settings_blame(struct loader *loader, const struct node *map, const char *key);

/* Appends a newline and "key:". */
void settings_print_key(const char *key, int depth, struct buffer *out);
void settings_print(const struct setting *table, struct variant variant, const void *owner,
                    int depth, struct buffer *out);
/* The `print` of a char * field. */
void settings_print_text(const struct setting *setting, const void *field, struct buffer *out);
