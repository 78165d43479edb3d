/* A line at the bottom of the terminal on stderr. Without one there, it shows nothing. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct progress {
    int64_t started, due; /* `due` is when to draw it next */
    bool shown;
};

void progress_start(struct progress *progress);
/* `total` is 0 while it is not known. */
void progress_draw(struct progress *progress, int64_t done, int64_t failed, int64_t total,
                   bool total_is_exact);
/* Before anything else is written to the terminal. */
void progress_hide(struct progress *progress);
