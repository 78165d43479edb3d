#include "daemon/cli/graph.h"

#include "daemon/cli/session.h"
#include "daemon/cli/text.h"

#include <sys/param.h>
#include <unistr.h>
#include <uniwidth.h>

enum {
    KEPT_SAMPLES = 500,
    MAX_HEIGHT = 5,
    LABEL_WIDTH = 12,
    SCALE_WIDTH = 16,
};

void graph_sample(json_t *history, const json_t *stats) {
    AUTO_JSON json_t *earlier = json_copy(history);
    long long now = get_int(json_object_get(stats, "daemon"), "uptime_ms");
    const char *name;
    json_t *pool;
    json_object_clear(history);
    json_object_foreach (json_object_get(stats, "pools"), name, pool) {
        const json_t *last = json_object_get(earlier, name);
        json_t *rates = last ? json_incref(json_object_get(last, "rates")) : json_array();
        long long ended = get_int(pool, "succeeded") + get_int(pool, "failed");
        double seconds = (double)(now - get_int(last, "time")) / 1000;
        if (last && seconds > 0)
            json_array_insert_new(
                rates, 0, json_real((double)MAX(ended - get_int(last, "ended"), 0) / seconds));
        json_array_remove(rates, KEPT_SAMPLES);
        json_object_set_new(history, name,
                            json_pack("{sIsIso}", "time", now, "ended", ended, "rates", rates));
    }
}

static double rate_at(const json_t *rates, int age) {
    return json_number_value(json_array_get(rates, age));
}

/* printf would count bytes, and cut a character in two. */
static void print_label(FILE *stream, const char *name) {
    const uint8_t *start = (const uint8_t *)name, *end = start, *next;
    int columns = 0;
    for (ucs4_t character; (next = u8_next(&character, end)); end = next) {
        int width = uc_width(character, "UTF-8");
        if (columns + width >= LABEL_WIDTH)
            break;
        columns += width;
    }
    fprintf(stream, "%.*s%*s", (int)(end - start), name, LABEL_WIDTH - columns, "");
}

static void print_graph(FILE *stream, const char *name, const json_t *rates, int width,
                        int height) {
    static const char *const eighths[] = {" ", "▁", "▂", "▃", "▄", "▅", "▆", "▇", "█"};
    double peak = 0;
    for (int age = 0; age < width; age++)
        peak = MAX(peak, rate_at(rates, age));
    for (int row = height - 1; row >= 0; row--) {
        AUTO_BUFFER struct buffer bars = {0};
        for (int age = width - 1; age >= 0; age--) {
            double share = peak > 0 ? rate_at(rates, age) / peak : 0;
            int level = (int)(share * height * 8 + 0.999) - row * 8;
            buffer_add_text(&bars, level == 0 && row == 0 ? "·" : eighths[MAX(MIN(level, 8), 0)]);
        }
        print_label(stream, row == 0 ? name : "");
        text_print_styled(stream, peak > 0 ? STYLE_GREEN : STYLE_DIM, buffer_text(&bars));
        if (row == 0)
            fprintf(stream, " %7.0f/s now", rate_at(rates, 0));
        else if (row == height - 1 && peak > 0)
            fprintf(stream, " %7.0f/s peak", peak);
        fputc('\n', stream);
    }
}

void graph_print(FILE *stream, json_t *history, int width, int lines) {
    int pools = (int)json_object_size(history), title_lines = 2;
    int height = pools ? MIN((lines - title_lines) / pools, MAX_HEIGHT) : 0;
    if (height < 1)
        return;
    const char *name;
    json_t *samples;
    fputc('\n', stream);
    text_print_styled(stream, STYLE_BOLD, "Throughput");
    fputc('\n', stream);
    json_object_foreach (history, name, samples)
        print_graph(stream, name, json_object_get(samples, "rates"),
                    MAX(width - LABEL_WIDTH - SCALE_WIDTH, 1), height);
}
