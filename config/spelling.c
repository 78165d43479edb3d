#include "config/spelling.h"

#include "config/config.h"
#include "daemon/base/escape.h"

#include <ctype.h>
#include <errno.h>
#include <strings.h>
#include <sys/param.h>
#include <unictype.h>

enum {
    EXCERPT_BYTES = 80,
    LONGEST_MISSPELLING = 128,
    LISTED_CANDIDATES = 40,
};

bool spelling_parse_bool(const char *text, bool *value) {
    static const char *const words[] = {"false", "true", "no", "yes", "off", "on", "0", "1"};
    for (size_t i = 0; i < ARRAY_SIZE(words); i++) {
        if (strcasecmp(text, words[i]) == 0) {
            *value = i % 2;
            return true;
        }
    }
    return false;
}

bool spelling_parse_int(const char *text, int64_t *value) {
    char *end;
    errno = 0;
    int64_t number = strtoll(text, &end, 10);
    if (errno || end == text || *end)
        return false;
    *value = number;
    return true;
}

/* `..` stays: only the file system knows where it leads after a symbolic link. */
void spelling_add_path(struct buffer *out, struct slice folder, struct slice path) {
    const char *at = path.data, *end = at + path.size;
    if (folder.size && (at == end || *at != '/')) {
        while (at < end && (*at == '/' || (*at == '.' && (at + 1 == end || at[1] == '/'))))
            at++;
        buffer_add(out, folder.data, folder.size);
        if (at < end && folder.data[folder.size - 1] != '/')
            buffer_add_char(out, '/');
    }
    buffer_add(out, at, end - at);
}

/* A no-break space or a joiner in a key looks like nothing, and is the very cause of the error. */
static bool is_invisible(uint32_t character) {
    const uint32_t categories =
        UC_CATEGORY_MASK_Cc | UC_CATEGORY_MASK_Cf | UC_CATEGORY_MASK_Cn | UC_CATEGORY_MASK_Z;
    return character != ' ' && uc_is_general_category_withtable(character, categories);
}

void spelling_add_visible(struct buffer *out, struct slice text) {
    escape_add_where(out, text, is_invisible);
}

void spelling_add_excerpt(struct buffer *out, struct slice text) {
    buffer_add_char(out, '"');
    spelling_add_visible(out, (struct slice){text.data, MIN(text.size, EXCERPT_BYTES)});
    buffer_add_text(out, text.size > EXCERPT_BYTES ? "...\"" : "\"");
}

static bool needs_quotes(const char *text) {
    for (const char *at = text; *at; at++)
        if (!isalnum((unsigned char)*at) && !strchr("/._-=$", *at))
            return true;
    bool flag;
    char first = text[strspn(text, "-")];
    if (isalpha((unsigned char)first))
        return spelling_parse_bool(text, &flag) || strcasecmp(text, "null") == 0;
    return first != '/' && first != '$' && strcmp(text, "--") != 0;
}

void spelling_add_yaml(struct buffer *out, const char *text) {
    const char *quote = needs_quotes(text) ? "\"" : "";
    buffer_add_text(out, quote);
    for (const char *at = text; *at;) {
        size_t size = strcspn(at, "\"\\");
        spelling_add_visible(out, (struct slice){at, size});
        at += size;
        if (*at)
            buffer_printf(out, "\\%c", *at++);
    }
    buffer_add_text(out, quote);
}

/* Insertions, deletions, changes and swaps of neighbours, ignoring case. */
static size_t edit_distance(const char *word, size_t length, const char *other) {
    size_t rows[3][LONGEST_MISSPELLING + 1], i;
    for (size_t j = 0; j <= length; j++)
        rows[0][j] = j;
    for (i = 1; other[i - 1]; i++) {
        size_t *row = rows[i % 3], *above = rows[(i + 2) % 3], *two_above = rows[(i + 1) % 3];
        row[0] = i;
        for (size_t j = 1; j <= length; j++) {
            bool differs = strncasecmp(other + i - 1, word + j - 1, 1) != 0;
            row[j] = MIN(MIN(above[j], row[j - 1]) + 1, above[j - 1] + differs);
            if (i > 1 && j > 1 && other[i - 1] == word[j - 2] && other[i - 2] == word[j - 1])
                row[j] = MIN(row[j], two_above[j - 2] + 1);
        }
    }
    return rows[(i - 1) % 3][length];
}

const char *config_closest_word(const char *word, const char *const *candidates, size_t count) {
    size_t length = strlen(word);
    if (length == 0 || length > LONGEST_MISSPELLING)
        return NULL;
    size_t best = MIN((length + 2) / 3, 4) + 1, extensions = 0;
    const char *closest = NULL, *extension = NULL;
    for (size_t i = 0; i < count; i++) {
        size_t other = strlen(candidates[i]);
        if (length >= 3 && strncasecmp(word, candidates[i], length) == 0) {
            extension = candidates[i];
            extensions++;
        }
        if (MAX(length, other) - MIN(length, other) >= best)
            continue;
        size_t distance = edit_distance(word, length, candidates[i]);
        if (distance < best && distance < length) {
            best = distance;
            closest = candidates[i];
        }
    }
    return closest ?: extensions == 1 ? extension : NULL;
}

void spelling_add_suggestion(struct buffer *out, const char *word, const char *const *candidates,
                             size_t count) {
    const char *closest = config_closest_word(word, candidates, count);
    if (closest) {
        buffer_printf(out, "did you mean %s?", closest);
        return;
    }
    buffer_add_text(out, "use one of: ");
    for (size_t i = 0; i < MIN(count, LISTED_CANDIDATES); i++)
        buffer_printf(out, "%s%s", i ? ", " : "", candidates[i]);
    if (count > LISTED_CANDIDATES)
        buffer_add_text(out, ", ...");
}
