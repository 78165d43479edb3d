#include "config/document.h"

#include "proto/limits.h"

#include <strings.h>
#include <sys/param.h>
#include <uthash.h>
#include <yaml.h>

enum {
    DEPTH_LIMIT = 64,
    /* The size with every alias written out, counting NODE_BYTES for each key and value. */
    EXPANSION_LIMIT = 64 * MIB,
    NODE_BYTES = 64,
};

struct anchor {
    struct node *node;
    size_t expansion;
    int height;
    UT_hash_handle hh;
    char name[];
};

struct reader {
    struct loader *loader;
    struct document *document;
    struct slice text;
    yaml_parser_t parser;
    yaml_event_t event;
    struct anchor *anchors;
    size_t expansion;
    int depth, deepest;
};

static int line_at(const struct reader *reader, size_t offset) {
    int line = 1;
    for (size_t at = 0; at < MIN(offset, reader->text.size); at++)
        line += reader->text.data[at] == '\n';
    return line;
}

static bool fail_encoding(struct reader *reader) {
    reader->loader->line = line_at(reader, reader->parser.problem_offset);
    /* libyaml decodes far ahead of the key being read. */
    reader->loader->key.size = 0;
    return loader_fail(reader->loader, "%s; save the file as plain UTF-8 text",
                       reader->parser.problem);
}

static bool fail_syntax(struct reader *reader) {
    const yaml_parser_t *parser = &reader->parser;
    bool at_tab = strstr(parser->problem, "tab character") ||
                  (parser->buffer.pointer < parser->buffer.last && *parser->buffer.pointer == '\t');
    const char *remedy = at_tab ? "indent with spaces, not tabs"
                                : "check the indentation and brackets, and put 'single quotes' "
                                  "around a value that holds any of : { } [ ] , * & # % @ \\";
    reader->loader->line = (int)parser->problem_mark.line + 1;
    /* Text pasted from a web page looks right and fails some way further on. */
    const char *pasted = memmem(reader->text.data, reader->text.size, ":\u00a0", 3);
    if (pasted)
        return loader_fail(reader->loader,
                           "%s; line %d has a no-break space after a colon: make it a plain one",
                           parser->problem, line_at(reader, pasted - reader->text.data));
    if (!parser->context)
        return loader_fail(reader->loader, "%s; %s", parser->problem, remedy);
    return loader_fail(reader->loader, "%s %s from line %zu; %s", parser->problem, parser->context,
                       parser->context_mark.line + 1, remedy);
}

static bool advance(struct reader *reader) {
    yaml_event_delete(&reader->event);
    if (!yaml_parser_parse(&reader->parser, &reader->event))
        return reader->parser.error == YAML_READER_ERROR || !reader->parser.problem
                   ? fail_encoding(reader)
                   : fail_syntax(reader);
    reader->loader->line = (int)reader->event.start_mark.line + 1;
    return true;
}

static bool spend(struct reader *reader, size_t bytes, int height) {
    reader->expansion += bytes;
    reader->deepest = MAX(reader->deepest, reader->depth + height);
    if (reader->depth + height > DEPTH_LIMIT) {
        reader->loader->key.size = 0;
        return loader_fail(reader->loader, "nesting is deeper than the limit of %d levels",
                           DEPTH_LIMIT);
    }
    return reader->expansion <= EXPANSION_LIMIT ||
           loader_fail(reader->loader,
                       "with its aliases expanded, the config is over the limit of %d MiB (at %d "
                       "bytes a value); use fewer or smaller aliases",
                       EXPANSION_LIMIT / MIB, NODE_BYTES);
}

static struct node *new_node(struct reader *reader, enum node_type type, size_t text_size) {
    void *block = xcalloc(1, sizeof(struct node) + text_size);
    buffer_add(&reader->document->nodes, &block, sizeof block);
    struct node *node = block;
    node->type = type;
    return node;
}

static struct node *read_scalar(struct reader *reader) {
    const char *text = (const char *)reader->event.data.scalar.value;
    size_t length = reader->event.data.scalar.length;
    if (strlen(text) != length) {
        loader_fail(reader->loader, "a value cannot hold a NUL character; remove it");
        return NULL;
    }
    struct node *node = new_node(reader, NODE_SCALAR, length + 1);
    node->text = memcpy(node + 1, text, length);
    node->is_plain = reader->event.data.scalar.plain_implicit;
    return spend(reader, NODE_BYTES + length, 0) ? node : NULL;
}

/* Appends the members of `source`, a map or a list of maps, whose keys are not yet in `lines`. */
static bool merge(struct reader *reader, const struct node *source, json_t *lines,
                  struct buffer *members) {
    if (source->type == NODE_SCALAR)
        return loader_fail(reader->loader, "<< merges settings; give it an alias, as in <<: *name");
    for (const struct member *at = source->members; at < source->members + source->count; at++) {
        if (!at->key && !merge(reader, at->value, lines, members))
            return false;
        if (at->key && !json_object_get(lines, at->key)) {
            json_object_set_new_nocheck(lines, at->key, json_integer(at->line));
            buffer_add(members, at, sizeof *at);
        }
    }
    return true;
}

static struct node *read_node(struct reader *reader);

static bool read_map(struct reader *reader, struct buffer *members) {
    struct loader *loader = reader->loader;
    json_auto_t *lines = json_object();
    struct member merged = {0};
    while (advance(reader)) {
        if (reader->event.type == YAML_MAPPING_END_EVENT) {
            loader->line = merged.line ?: loader->line;
            return !merged.value || merge(reader, merged.value, lines, members);
        }
        int line = loader->line;
        const struct node *key = read_node(reader);
        if (!key)
            return false;
        if (key->type != NODE_SCALAR)
            return loader_fail(loader, "YAML reads {{ }} as nested settings; put the whole value "
                                       "in quotes, or write $name for a param");
        struct loader_place place = loader_enter(loader, key->text, line);
        bool merges = key->is_plain && strcmp(key->text, "<<") == 0;
        int first = merges ? merged.line : json_integer_value(json_object_get(lines, key->text));
        if (first)
            return loader_fail(loader, "duplicate key, first given on line %d; %s", first,
                               merges ? "write <<: [*one, *other]" : "remove one of them");
        struct member member = {key->text, line, advance(reader) ? read_node(reader) : NULL};
        if (!member.value)
            return false;
        loader_leave(loader, place);
        if (merges) {
            merged = member;
        } else {
            json_object_set_new_nocheck(lines, key->text, json_integer(line));
            buffer_add(members, &member, sizeof member);
        }
    }
    return false;
}

static bool read_list(struct reader *reader, struct buffer *members) {
    while (advance(reader)) {
        if (reader->event.type == YAML_SEQUENCE_END_EVENT)
            return true;
        struct member member = {.line = reader->loader->line};
        if (!(member.value = read_node(reader)))
            return false;
        buffer_add(members, &member, sizeof member);
    }
    return false;
}

static struct node *read_collection(struct reader *reader, enum node_type type) {
    struct node *node = new_node(reader, type, 0);
    struct buffer members = {0};
    reader->depth++;
    bool ok = spend(reader, NODE_BYTES, 0) &&
              (type == NODE_MAP ? read_map(reader, &members) : read_list(reader, &members));
    reader->depth--;
    node->count = members.size / sizeof *node->members;
    node->members = xrealloc(members.data, members.size);
    return ok ? node : NULL;
}

/* An anchor is known only once its value is complete, so aliases cannot form a cycle. */
static struct node *read_alias(struct reader *reader) {
    const char *name = (const char *)reader->event.data.alias.anchor;
    struct anchor *anchor;
    HASH_FIND_STR(reader->anchors, name, anchor);
    if (!anchor) {
        loader_fail(reader->loader,
                    "the alias *%.80s has no complete &%.80s before it; define that first, or put "
                    "the value in quotes if it is text",
                    name, name);
        return NULL;
    }
    anchor->node->is_aliased = true;
    return spend(reader, anchor->expansion, anchor->height) ? anchor->node : NULL;
}

static void add_anchor(struct reader *reader, const char *name, struct anchor value) {
    struct anchor *anchor = xmalloc(sizeof *anchor + strlen(name) + 1), *replaced;
    *anchor = value;
    memcpy(anchor->name, name, strlen(name) + 1);
    HASH_REPLACE_STR(reader->anchors, name, anchor, replaced);
    free(replaced);
}

static bool is_harmless_tag(const char *tag) {
    static const char *const tags[] = {YAML_STR_TAG,  YAML_INT_TAG, YAML_FLOAT_TAG,
                                       YAML_BOOL_TAG, YAML_SEQ_TAG, YAML_MAP_TAG};
    for (size_t i = 0; i < ARRAY_SIZE(tags); i++)
        if (strcmp(tag, tags[i]) == 0)
            return true;
    return false;
}

/* Reads the node that starts at the current event. */
static struct node *read_node(struct reader *reader) {
    const yaml_event_t *event = &reader->event;
    if (event->type == YAML_ALIAS_EVENT)
        return read_alias(reader);
    /* The events of scalars, lists and maps all start with these two fields. */
    const char *tag = (const char *)event->data.scalar.tag;
    const char *name = (const char *)event->data.scalar.anchor;
    if (tag && !is_harmless_tag(tag)) {
        loader_fail(reader->loader, "YAML reads a leading ! as a tag; put the value in quotes");
        return NULL;
    }
    AUTO_FREE char *anchor = name ? xstrdup(name) : NULL;
    size_t expansion = reader->expansion;
    int deepest = reader->deepest;
    reader->deepest = reader->depth;
    enum node_type type = event->type == YAML_MAPPING_START_EVENT ? NODE_MAP : NODE_LIST;
    struct node *node =
        event->type == YAML_SCALAR_EVENT ? read_scalar(reader) : read_collection(reader, type);
    if (node && anchor)
        add_anchor(reader, anchor,
                   (struct anchor){.node = node,
                                   .expansion = reader->expansion - expansion,
                                   .height = reader->deepest - reader->depth});
    reader->deepest = MAX(reader->deepest, deepest);
    return node;
}

/* Empty documents, as a trailing `---` makes, are passed over. */
static bool read_stream(struct reader *reader) {
    while (advance(reader)) {
        if (reader->event.type == YAML_STREAM_END_EVENT)
            return true;
        if (reader->event.type != YAML_DOCUMENT_START_EVENT)
            continue;
        int line = reader->loader->line;
        const struct node *root = advance(reader) ? read_node(reader) : NULL;
        if (!root)
            return false;
        if (node_is_blank(root))
            continue;
        reader->loader->line = line;
        if (reader->document->root)
            return loader_fail(reader->loader, "a second YAML document starts here; remove the "
                                               "--- and keep all settings in one");
        reader->document->root = root;
    }
    return false;
}

bool document_parse(struct loader *loader, struct slice text, struct document *document) {
    struct reader reader = {.loader = loader, .document = document, .text = text};
    if (!yaml_parser_initialize(&reader.parser))
        return loader_fail(loader, "out of memory");
    yaml_parser_set_input_string(&reader.parser, (const yaml_char_t *)text.data, text.size);
    bool ok = read_stream(&reader);
    yaml_event_delete(&reader.event);
    yaml_parser_delete(&reader.parser);
    struct anchor *anchor = reader.anchors;
    HASH_CLEAR(hh, reader.anchors);
    for (struct anchor *next; anchor; anchor = next) {
        next = anchor->hh.next;
        free(anchor);
    }
    return ok;
}

void document_free(struct document *document) {
    struct node **nodes = (struct node **)document->nodes.data;
    for (size_t i = 0; i < document->nodes.size / sizeof(void *); i++) {
        free(nodes[i]->members);
        free(nodes[i]);
    }
    buffer_free(&document->nodes);
}

bool node_is_blank(const struct node *node) {
    return node->is_plain && !node->text[0];
}

bool node_is_null(const struct node *node) {
    return node->is_plain && (strcmp(node->text, "~") == 0 || strcasecmp(node->text, "null") == 0);
}

const struct member *node_find(const struct node *map, const char *key) {
    for (size_t i = 0; i < map->count; i++)
        if (strcmp(map->members[i].key, key) == 0)
            return node_is_null(map->members[i].value) ? NULL : &map->members[i];
    return NULL;
}
