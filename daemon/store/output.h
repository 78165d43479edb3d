/* A job's stdout or stderr. A short stream stays in memory and is stored with its job. A longer one
 * has a file: the first half of max_output as written, and the second half as a ring. */
#pragma once

#include "daemon/store/record.h"

#include <stdatomic.h>

enum {
    OUTPUT_INLINE_BYTES = 4096
};

struct output_name {
    const char *state_dir;
    int64_t job;
    int stream;
};

/* One thread writes. Another may call output_snapshot meanwhile. Zeroed, it is an empty stream. */
struct output {
    char *start; /* the first OUTPUT_INLINE_BYTES */
    int fd;      /* 0 until there is a file */
    _Atomic int64_t size;
    atomic_bool broken; /* the disk refused some of it */
};

int output_make_folder(const char *state_dir);
void output_remove(const char *state_dir, int64_t job);

void output_write(struct output *output, struct output_name name, int64_t limit, struct slice data);
/* Syncs and closes the file, if there is one. */
void output_finish(struct output *output);
void output_free(struct output *output);

struct output_snapshot {
    int64_t size, file_bytes;
    struct slice bytes; /* the whole stream, if it needs no file */
    bool cut;
};

struct output_snapshot output_snapshot(struct output *output, int64_t limit);
/* The same for a file left by a crash; the size is 0 if there is none. */
struct output_snapshot output_inspect(struct output_name name);

/* Appends up to `room` bytes of a stream of `size` bytes, from *offset or the first byte kept after
 * it, and sets *offset to where they start. Returns a negative errno on failure. */
int output_read(struct output_name name, int64_t size, int64_t *offset, size_t room,
                struct buffer *out);
