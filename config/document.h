/* A YAML file as a tree, with aliases and merge keys resolved and duplicate keys refused. Scalars
 * stay text, because only the setting knows whether `no` or `1.10` is meant as a string. */
#pragma once

#include "config/loader.h"

enum node_type {
    NODE_SCALAR,
    NODE_LIST,
    NODE_MAP
};

struct member {
    const char *key; /* NULL in a list */
    int line;
    const struct node *value;
};

struct node {
    enum node_type type;
    bool is_plain;   /* a scalar without quotes */
    bool is_aliased; /* an alias refers to it */
    const char *text;
    struct member *members;
    size_t count;
};

struct document {
    const struct node *root;
    struct buffer nodes; /* pointers */
};

/* The caller frees the document, also after a failure. */
bool document_parse(struct loader *loader, struct slice text, struct document *document);
void document_free(struct document *document);

/* Nothing follows the colon. */
bool node_is_blank(const struct node *node);
/* `null` or `~`. */
bool node_is_null(const struct node *node);
/* The member of a map with this key, unless its value is null. */
const struct member *node_find(const struct node *map, const char *key);
