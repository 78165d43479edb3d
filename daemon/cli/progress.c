#include "daemon/cli/progress.h"

#include "daemon/base/clock.h"
#include "daemon/cli/text.h"

#include <sys/param.h>
#include <unistd.h>

#define FRAME_TIME (200 * MILLISECOND)

enum {
    MAX_BAR_WIDTH = 40
};

void progress_start(struct progress *progress) {
    int64_t now = clock_monotonic();
    bool visible = isatty(STDERR_FILENO) && strcmp(getenv("TERM") ?: "", "dumb") != 0;
    *progress = (struct progress){.started = now, .due = visible ? now + FRAME_TIME : FOREVER};
}

void progress_draw(struct progress *progress, int64_t done, int64_t failed, int64_t total,
                   bool total_is_exact) {
    AUTO_BUFFER struct buffer words = {0}, bar = {0};
    int64_t now = clock_monotonic();
    double rate = (double)done * SECOND / (double)(now - progress->started);
    buffer_add_int(&words, done);
    if (total)
        buffer_printf(&words, "/%s%lld", total_is_exact ? "" : "~", (long long)total);
    buffer_add_text(&words, " done");
    if (failed)
        buffer_printf(&words, ", %lld failed", (long long)failed);
    buffer_printf(&words, ", %.*f/s", rate < 10, rate);
    if (total > done && done) {
        buffer_add_text(&words, ", ");
        text_add_duration(&words, (int64_t)((double)(total - done) / rate * SECOND));
        buffer_add_text(&words, " left");
    }
    int width = text_terminal_width(STDERR_FILENO) - 1;
    int bar_width = total ? MAX(MIN(width / 3, MAX_BAR_WIDTH), 0) : 0;
    text_add_gauge(&bar, (double)done, (double)total, bar_width);
    fprintf(stderr, "\r%s %.*s\033[K", buffer_text(&bar), MAX(width - bar_width - 1, 0),
            buffer_text(&words));
    progress->shown = true;
    progress->due = now + FRAME_TIME;
}

void progress_hide(struct progress *progress) {
    if (progress->shown)
        fputs("\r\033[K", stderr);
    progress->shown = false;
}
