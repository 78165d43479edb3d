/* Reads the error log and its rotated files back. Any thread may call. */
#pragma once

#include "daemon/base/buffer.h"

#include <stdbool.h>

struct error_cursor {
    uint64_t file;
    int64_t offset;
};

/* A zeroed search matches every line. */
struct error_search {
    struct buffer needles; /* members that a line must have, each followed by a NUL */
    struct buffer since;   /* how a line written at that time begins */
    int64_t limit;
    bool cut_short; /* set if the latest `limit` lines were too long for one reply */
};

void error_search_require_text(struct error_search *search, const char *member, const char *text);
void error_search_require_int(struct error_search *search, const char *member, int64_t value);
void error_search_require_since(struct error_search *search, int64_t time);
void error_search_free(struct error_search *search);

/* These append the elements of a JSON array, each after a comma. They return a negative errno. */
int error_search_latest(struct error_search *search, const char *path, struct error_cursor *end,
                        struct buffer *out);
int error_search_after(const struct error_search *search, const char *path,
                       struct error_cursor *cursor, struct buffer *out);
int error_search_causes(const struct error_search *search, const char *path, struct buffer *out);
