#include "daemon/cli/text.h"

#include "daemon/base/clock.h"
#include "proto/json_read.h"
#include "proto/json_write.h"

#include <sys/ioctl.h>
#include <unistd.h>

bool text_has_colour(void) {
    static int answer = -1;
    if (answer < 0)
        answer = !*(getenv("NO_COLOR") ?: "") && strcmp(getenv("TERM") ?: "", "dumb") != 0 &&
                 isatty(STDOUT_FILENO);
    return answer;
}

int text_terminal_width(int descriptor) {
    struct winsize size;
    return ioctl(descriptor, TIOCGWINSZ, &size) < 0 ? 0 : size.ws_col ?: 80;
}

void text_print_styled(FILE *stream, enum style style, const char *text) {
    if (style != STYLE_PLAIN && text_has_colour())
        fprintf(stream, "\033[%dm%s\033[0m", style, text);
    else
        fputs(text, stream);
}

void text_add_value(struct buffer *out, const json_t *value) {
    AUTO_BUFFER struct buffer raw = {0};
    if (value && !json_read_bytes(value, &raw))
        json_write_value(&raw, value);
    escape_add(out, buffer_slice(&raw));
}

static void add_word(struct buffer *out, const json_t *value, const char *folder) {
    AUTO_BUFFER struct buffer word = {0};
    text_add_value(&word, value);
    const char *text = buffer_text(&word);
    size_t prefix = folder ? strlen(folder) : 0;
    if (prefix && strncmp(text, folder, prefix) == 0 && text[prefix] == '/')
        text += prefix + 1;
    buffer_printf(out, !*text || strchr(text, ' ') ? "'%s'" : "%s", text);
}

void text_add_args(struct buffer *out, const json_t *args, const char *folder) {
    const char *name, *separator = "";
    json_t *value, *item;
    json_object_foreach ((json_t *)args, name, value) {
        buffer_add_text(out, separator);
        separator = " ";
        escape_add(out, slice_of(name));
        buffer_add_char(out, '=');
        if (!json_is_array(value)) {
            add_word(out, value, folder);
            continue;
        }
        size_t i;
        buffer_add_char(out, '[');
        json_array_foreach (value, i, item) {
            buffer_add_text(out, i ? " " : "");
            add_word(out, item, folder);
        }
        buffer_add_char(out, ']');
    }
}

void text_add_duration(struct buffer *out, int64_t microseconds) {
    double ms = microseconds > 0 ? (double)microseconds / MILLISECOND : 0;
    long long seconds = microseconds / SECOND;
    if (ms < 10)
        buffer_printf(out, "%.2gms", ms);
    else if (seconds < 1)
        buffer_printf(out, "%.0fms", ms);
    else if (seconds < 60)
        buffer_printf(out, "%.*fs", seconds < 10, ms / 1000);
    else if (seconds < 3600)
        buffer_printf(out, "%lldm%02llds", seconds / 60, seconds % 60);
    else if (seconds < 86400)
        buffer_printf(out, "%lldh%02lldm", seconds / 3600, seconds / 60 % 60);
    else
        buffer_printf(out, "%lldd%02lldh", seconds / 86400, seconds / 3600 % 24);
}

void text_add_time(struct buffer *out, const char *text, bool brief) {
    int64_t microseconds;
    if (!json_read_time(text, &microseconds))
        return;
    struct tm then, now;
    localtime_r(&(time_t){microseconds / SECOND}, &then);
    localtime_r(&(time_t){time(NULL)}, &now);
    bool today = then.tm_year == now.tm_year && then.tm_yday == now.tm_yday;
    const char *format = !brief ? "%F %T %Z" : today ? "%T" : "%b %d %R";
    out->size += strftime(buffer_reserve(out, 64), 64, format, &then);
}

void text_add_gauge(struct buffer *out, double part, double whole, int width) {
    for (int cell = 0; cell < width; cell++)
        buffer_add_text(out, part > 0 && part * width > whole * cell ? "█" : "░");
}
