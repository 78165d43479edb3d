#include "daemon/cli/table.h"

#include "daemon/cli/lazy.h"

#include <libsmartcols/libsmartcols.h>
#include <unistd.h>

#define SCOLS(name) LAZY("libsmartcols.so.1", scols_##name)

enum {
    /* One 100 KB argument would otherwise pad every row to its width. */
    CELL_BYTES = 400
};

void table_start(struct table *table, const char *headings) {
    *table = (struct table){.columns = SCOLS(new_table)()};
    AUTO_FREE char *names = xstrdup(headings);
    for (char *rest = names; rest; table->column_count++) {
        const char *name = strsep(&rest, ",");
        int flags = *name == '>' ? SCOLS_FL_RIGHT : *name == '~' ? SCOLS_FL_TRUNC : 0;
        table->may_cut |= flags == SCOLS_FL_TRUNC;
        struct libscols_column *column =
            SCOLS(table_new_column)(table->columns, name + (flags != 0), 0, flags);
        SCOLS(cell_set_color)(SCOLS(column_get_header)(column), "\033[1m");
    }
}

void table_add_cell(struct table *table, enum style style) {
    struct buffer *text = &table->cell;
    if (text->size > CELL_BYTES) {
        for (text->size = CELL_BYTES; (text->data[text->size] & 0xc0) == 0x80;)
            text->size--;
        buffer_add_text(text, "…");
    }
    size_t column = table->filled++ % table->column_count;
    if (column == 0)
        table->row = SCOLS(table_new_line)(table->columns, NULL);
    struct libscols_cell *cell = SCOLS(line_get_cell)(table->row, column);
    SCOLS(cell_set_data)(cell, buffer_text(text));
    if (style != STYLE_PLAIN) {
        AUTO_FREE char *sequence = xasprintf("\033[%dm", style);
        SCOLS(cell_set_color)(cell, sequence);
    }
    text->size = 0;
}

void table_add_text(struct table *table, enum style style, const char *text) {
    escape_add(&table->cell, slice_of(text));
    table_add_cell(table, style);
}

void table_add_member(struct table *table, enum style style, const json_t *object,
                      const char *name) {
    const json_t *value = json_object_get(object, name);
    text_add_value(&table->cell, value);
    table_add_text(table, style, value ? "" : "-");
}

void table_finish(struct table *table, FILE *stream, bool with_headings) {
    struct libscols_table *columns = table->columns;
    SCOLS(table_set_stream)(columns, stream);
    SCOLS(table_set_termwidth)(columns, text_terminal_width(STDOUT_FILENO));
    SCOLS(table_set_column_separator)(columns, "  ");
    SCOLS(table_enable_colors)(columns, text_has_colour());
    SCOLS(table_enable_noheadings)(columns, !with_headings);
    SCOLS(table_enable_noencoding)(columns, true); /* the cells are safe already */
    SCOLS(table_enable_nowrap)(columns, table->may_cut);
    if (table->filled)
        SCOLS(print_table)(columns);
    SCOLS(unref_table)(columns);
    buffer_free(&table->cell);
}
