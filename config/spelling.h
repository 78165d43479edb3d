/* How values are spelt, in the config file, in arguments and in messages. Any thread may call. */
#pragma once

#include "daemon/base/buffer.h"

#include <stdbool.h>

/* true, yes or on, and their opposites, in any case; also 1 and 0. */
bool spelling_parse_bool(const char *text, bool *value);
/* Decimal digits with an optional sign. */
bool spelling_parse_int(const char *text, int64_t *value);

/* Appends `path`, resolved against `folder` if it is relative and that is not empty. */
void spelling_add_path(struct buffer *out, struct slice folder, struct slice path);
/* Appends `text` with control characters, invisible ones and stray bytes escaped. */
void spelling_add_visible(struct buffer *out, struct slice text);
/* Appends the start of `text`, visible and in quotes. */
void spelling_add_excerpt(struct buffer *out, struct slice text);
/* Appends `text` as a YAML scalar that reads back as the same string. */
void spelling_add_yaml(struct buffer *out, const char *text);
/* Appends "did you mean X?" if a candidate is close to `word`, or else lists the candidates. */
void spelling_add_suggestion(struct buffer *out, const char *word, const char *const *candidates,
                             size_t count);
