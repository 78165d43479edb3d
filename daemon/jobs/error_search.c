#include "daemon/jobs/error_search.h"

#include "daemon/store/error_file.h"
#include "proto/json_read.h"
#include "proto/json_write.h"
#include "proto/limits.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <unistd.h>
#include <uthash.h>

enum {
    WINDOW_BYTES = 128 * KIB,
    MOST_CAUSES = 1000
};

/* failure.c writes every line the same way, and a quote inside a string is escaped. So a member can
 * be matched as bytes, and only the lines that match are parsed. */
static struct buffer *begin_needle(struct error_search *search, const char *member) {
    buffer_printf(&search->needles, "\"%s\":", member);
    return &search->needles;
}

void error_search_require_text(struct error_search *search, const char *member, const char *text) {
    if (!text)
        return;
    json_write_text(begin_needle(search, member), slice_of(text));
    buffer_add_char(&search->needles, '\0');
}

void error_search_require_int(struct error_search *search, const char *member, int64_t value) {
    if (value < 0)
        return;
    buffer_add_int(begin_needle(search, member), value);
    buffer_add(&search->needles, ",", 2);
}

void error_search_require_since(struct error_search *search, int64_t time) {
    buffer_add_char(&search->since, '{');
    json_member_time(&search->since, "time", time);
}

void error_search_free(struct error_search *search) {
    buffer_free(&search->needles);
    buffer_free(&search->since);
}

static bool matches(const struct error_search *search, const char *line) {
    for (size_t at = 0; at < search->needles.size; at += strlen(search->needles.data + at) + 1)
        if (!strstr(line, search->needles.data + at))
            return false;
    return !search->since.size || strncmp(line, search->since.data, search->since.size) >= 0;
}

/* Newest first. All are opened together and each once, so that a rotation changes nothing. */
struct log_files {
    struct log_file {
        FILE *stream;
        struct stat status;
        uint64_t id;
    } files[ERROR_FILE_GENERATIONS];
    int count, error;
};

static void close_files(struct log_files *log) {
    for (int i = 0; i < log->count; i++)
        fclose(log->files[i].stream);
}

/* An inode alone would not do: a deleted file's is given to the next. False if it has no line. */
static bool identify(struct log_file *file) {
    AUTO_FREE char *line = NULL;
    ssize_t size = getline(&line, &(size_t){0}, file->stream);
    if (size <= 0 || line[size - 1] != '\n')
        return false;
    unsigned hash;
    HASH_VALUE(line, size, hash);
    file->id = (uint64_t)file->status.st_ino << 32 | hash;
    return true;
}

static struct log_files open_files(const char *path) {
    struct log_files log = {0};
    for (int generation = 0; generation < ERROR_FILE_GENERATIONS && !log.error; generation++) {
        AUTO_FREE char *name = error_file_path(path, generation);
        struct log_file *file = &log.files[log.count];
        int fd = open(name, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
        if (fd < 0)
            log.error = errno == ENOENT ? 0 : -errno;
        else if (fstat(fd, &file->status) < 0 || !S_ISREG(file->status.st_mode) ||
                 !(file->stream = fdopen(fd, "r")))
            close(fd);
        else if (identify(file) && (!log.count || file->id != file[-1].id))
            log.count++;
        else
            fclose(file->stream);
    }
    return log;
}

#define AUTO_LOG_FILES __attribute__((cleanup(close_files)))

typedef bool line_visit(void *context, struct slice line, const json_t *parsed);

/* Visits the matching whole lines that begin in [from, to), and returns where it stopped. */
static int64_t scan(const struct error_search *search, FILE *stream, int64_t from, int64_t to,
                    line_visit *visit, void *context) {
    AUTO_FREE char *line = NULL;
    size_t capacity = 0;
    int64_t at = MAX(from - 1, 0);
    fseeko(stream, at, SEEK_SET);
    bool skip = from > 0; /* up to the newline before the first line */
    for (bool go_on = true; go_on && (at < to || skip); skip = false) {
        ssize_t size = getline(&line, &capacity, stream);
        if (size <= 0 || line[size - 1] != '\n')
            break;
        at += size;
        if (skip || !matches(search, line))
            continue;
        struct slice text = {line, size - 1};
        json_error_t error;
        json_auto_t *parsed = json_read(text, &error, NULL);
        go_on = !json_is_object(parsed) || visit(context, text, parsed);
    }
    return MAX(at, from);
}

struct gathering {
    struct buffer *lines;
    int64_t count, limit;
    size_t most_bytes;
};

static bool gather(void *context, struct slice line, const json_t *parsed) {
    (void)parsed;
    struct gathering *gathering = context;
    buffer_add_char(gathering->lines, '\n');
    buffer_add(gathering->lines, line.data, line.size);
    return ++gathering->count < gathering->limit && gathering->lines->size < gathering->most_bytes;
}

int error_search_latest(struct error_search *search, const char *path, struct error_cursor *end,
                        struct buffer *out) {
    AUTO_LOG_FILES struct log_files log = open_files(path);
    AUTO_BUFFER struct buffer lines = {0}, window_starts = {0};
    struct gathering found = {&lines, .limit = INT64_MAX, .most_bytes = SIZE_MAX};
    *end = (struct error_cursor){log.count ? log.files[0].id : 0, 0};
    for (int i = 0; i < log.count; i++) {
        for (int64_t to = log.files[i].status.st_size;
             to > 0 && found.count < search->limit &&
             !(search->cut_short = lines.size >= LIMIT_LIST_BYTES);
             to -= WINDOW_BYTES) {
            buffer_add(&window_starts, &lines.size, sizeof lines.size);
            int64_t stop =
                scan(search, log.files[i].stream, MAX(to - WINDOW_BYTES, 0), to, gather, &found);
            if (i == 0 && to == log.files[0].status.st_size)
                end->offset = stop;
        }
    }
    /* The windows were read newest first, and the oldest may hold more lines than asked for. */
    for (size_t i = window_starts.size / sizeof(size_t); i-- > 0;) {
        size_t start = ((const size_t *)window_starts.data)[i], first = start;
        for (; found.count > search->limit && first < lines.size; found.count--)
            first = strchrnul(buffer_text(&lines) + first + 1, '\n') - lines.data;
        if (first < lines.size)
            buffer_add_lines_as_list(out, (struct slice){lines.data + first, lines.size - first});
        lines.size = start;
    }
    return log.error;
}

int error_search_after(const struct error_search *search, const char *path,
                       struct error_cursor *cursor, struct buffer *out) {
    AUTO_LOG_FILES struct log_files log = open_files(path);
    AUTO_BUFFER struct buffer lines = {0};
    struct gathering found = {&lines, .limit = search->limit, .most_bytes = LIMIT_LIST_BYTES};
    int i = 0;
    while (i < log.count - 1 && log.files[i].id != cursor->file)
        i++;
    for (; log.count && i >= 0 && found.count < found.limit && lines.size < LIMIT_LIST_BYTES; i--) {
        const struct log_file *file = &log.files[i];
        bool same = file->id == cursor->file && cursor->offset <= file->status.st_size;
        cursor->file = file->id;
        cursor->offset = scan(search, file->stream, same ? cursor->offset : 0, file->status.st_size,
                              gather, &found);
    }
    buffer_add_lines_as_list(out, buffer_slice(&lines));
    return log.error;
}

struct cause {
    struct buffer members; /* task, kind and message, in an open object */
    int64_t count;
    json_t *last;
    UT_hash_handle hh;
};

static void write_member(struct buffer *out, const char *name, const json_t *value) {
    json_write_key(out, name);
    json_write_value(out, value ?: json_null());
}

static struct cause *find_cause(struct cause **causes, const json_t *line, const char *message,
                                bool may_add) {
    struct buffer members = {0};
    struct cause *cause;
    buffer_add_char(&members, '{');
    write_member(&members, "task", json_object_get(line, "task"));
    write_member(&members, "kind", json_object_get(line, "kind"));
    json_member_text(&members, "message", message);
    HASH_FIND(hh, *causes, members.data, members.size, cause);
    if (cause || !may_add) {
        buffer_free(&members);
        return cause;
    }
    cause = xcalloc(1, sizeof *cause);
    cause->members = members;
    HASH_ADD_KEYPTR(hh, *causes, members.data, members.size, cause);
    return cause;
}

static bool count_cause(void *context, struct slice text, const json_t *line) {
    (void)text;
    struct cause **causes = context;
    const char *kind = json_string_value(json_object_get(line, "kind")) ?: "";
    /* These messages each name another job. */
    const char *message = strcmp(kind, "dependency") == 0
                              ? "a job it depends on did not succeed"
                              : json_string_value(json_object_get(line, "message"));
    struct cause *cause = find_cause(causes, line, message, HASH_COUNT(*causes) < MOST_CAUSES)
                              ?: find_cause(causes, line, "(other messages)", true);
    cause->count += json_integer_value(json_object_get(line, "count")) ?: 1;
    json_decref(cause->last);
    cause->last = json_incref((json_t *)line);
    return true;
}

static int most_frequent_first(const struct cause *a, const struct cause *b) {
    return (a->count < b->count) - (a->count > b->count);
}

int error_search_causes(const struct error_search *search, const char *path, struct buffer *out) {
    AUTO_LOG_FILES struct log_files log = open_files(path);
    struct cause *causes = NULL;
    for (int i = log.count; i-- > 0;)
        scan(search, log.files[i].stream, 0, log.files[i].status.st_size, count_cause, &causes);
    HASH_SORT(causes, most_frequent_first);
    struct cause *cause = causes;
    HASH_CLEAR(hh, causes);
    for (struct cause *next; cause; cause = next) {
        buffer_add_char(out, ',');
        buffer_add(out, cause->members.data, cause->members.size);
        json_member_int(out, "count", cause->count);
        write_member(out, "last_time", json_object_get(cause->last, "time"));
        write_member(out, "last_job", json_object_get(cause->last, "job"));
        buffer_add_char(out, '}');
        next = cause->hh.next;
        buffer_free(&cause->members);
        json_decref(cause->last);
        free(cause);
    }
    return log.error;
}
