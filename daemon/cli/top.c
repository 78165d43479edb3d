#include "daemon/base/clock.h"
#include "daemon/cli/commands.h"
#include "daemon/cli/dashboard.h"
#include "daemon/cli/graph.h"
#include "daemon/cli/interrupt.h"
#include "daemon/cli/lazy.h"
#include "daemon/cli/session.h"
#include "daemon/cli/text.h"
#include "daemon/cli/values.h"

#define NCURSES_NOMACROS
#include <curses.h>
#include <sys/param.h>
#include <unistd.h>

#define NCURSES(name) LAZY("libncursesw.so.6", name)
#define SHORTEST_INTERVAL (100 * MILLISECOND)

enum {
    SGR_BLACK = 30, /* colour pair N is the colour of SGR_BLACK + N */
    MAX_ROWS = 100,
};

static const char *interval_text = "1s";

static WINDOW *open_screen(void) {
    if (!NCURSES(newterm)(NULL, stdout, stdin))
        cli_fail(STATUS_OTHER, "the terminal '%s' is not known", getenv("TERM") ?: "");
    WINDOW *window = NCURSES(newwin)(0, 0, 0, 0);
    NCURSES(cbreak)();
    NCURSES(noecho)();
    NCURSES(curs_set)(0);
    if (text_has_colour() && NCURSES(start_color)() == OK && NCURSES(use_default_colors)() == OK)
        for (int colour = COLOR_RED; colour <= COLOR_CYAN; colour++)
            NCURSES(init_pair)(colour, colour, -1);
    return window;
}

static int attribute_of(long style) {
    if (style > SGR_BLACK)
        return (int)NCURSES_BITS(style - SGR_BLACK, 0);
    return style == STYLE_BOLD ? A_BOLD : style == STYLE_DIM ? A_DIM : A_NORMAL;
}

/* The only escape sequences in `text` are those of enum style. */
static void paint(WINDOW *window, char *text) {
    NCURSES(werase)(window);
    for (int row = 0; text && NCURSES(wmove)(window, row, 0) == OK; row++) {
        char *line = strsep(&text, "\n");
        NCURSES(wclrtoeol)(window);
        while (line) {
            NCURSES(waddstr)(window, strsep(&line, "\033"));
            if (line) {
                NCURSES(wattrset)(window, attribute_of(strtol(line + strlen("["), &line, 10)));
                line += strlen("m");
            }
        }
    }
    NCURSES(wrefresh)(window);
}

static void draw(WINDOW *window, const json_t *latest, json_t *history) {
    AUTO_JSON json_t *dashboard = json_deep_copy(latest);
    AUTO_FREE char *text = NULL;
    size_t size;
    FILE *stream = open_memstream(&text, &size);
    if (!stream)
        abort();
    int lines = NCURSES(getmaxy)(window);
    dashboard_print_pools(stream, dashboard);
    graph_print(stream, history, NCURSES(getmaxx)(window), lines / 3);
    fflush(stream);
    for (size_t i = 0; i < size; i++)
        lines -= text[i] == '\n';
    dashboard_print_jobs(stream, dashboard, lines);
    fclose(stream);
    paint(window, text);
}

static int run_top(const struct cli_words *line) {
    int64_t interval = MAX(value_duration("--interval", interval_text), SHORTEST_INTERVAL);
    if (cli.json || !isatty(STDOUT_FILENO) || !isatty(STDIN_FILENO))
        return cli_overview.run(line);
    cli_client();
    interrupt_catch();
    WINDOW *window = open_screen();
    AUTO_JSON json_t *history = json_object(), *dashboard = NULL;
    struct jobpool_error error;
    int64_t due = 0;
    do {
        if (clock_monotonic() >= due) {
            due = clock_after(clock_monotonic(), interval);
            json_decref(dashboard);
            if (!(dashboard = dashboard_fetch(MIN(NCURSES(getmaxy)(window), MAX_ROWS), &error)))
                break;
            graph_sample(history, dashboard);
        }
        draw(window, dashboard, history);
        int64_t left = MIN(MAX(due - clock_monotonic(), 0), SECOND);
        NCURSES(wtimeout)(window, (int)howmany(left, MILLISECOND));
    } while (NCURSES(wgetch)(window) != 'q' && !interrupt_count());
    NCURSES(endwin)();
    interrupt_die_if_any();
    if (!dashboard)
        cli_fail_request(&error);
    return STATUS_OK;
}

static const struct cli_option options[] = {
    {"interval", 'd', "TIME", "between updates; default 1s", .value = &interval_text},
    {0},
};

const struct cli_command cli_top = {
    "top",
    NULL,
    "Watch the pools, their throughput, running jobs and failures",
    "q quits. Without a terminal, or with --json, it prints the overview once.",
    {options},
    run_top,
};
