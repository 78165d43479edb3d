/* Aligned columns, one line for each row. On a terminal, free text is cut to its width. */
#pragma once

#include "daemon/cli/text.h"

struct table {
    struct libscols_table *columns;
    struct libscols_line *row;
    size_t column_count, filled;
    bool may_cut;
    struct buffer cell; /* write the next cell's text here, then call table_add_cell */
};

/* `headings` are separated by commas. One that starts with > is aligned right. One that starts with
 * ~ may be cut. */
void table_start(struct table *table, const char *headings);
/* Cells fill the rows from left to right. */
void table_add_cell(struct table *table, enum style style);
void table_add_text(struct table *table, enum style style, const char *text);
/* The member `name`, or "-" without it. */
void table_add_member(struct table *table, enum style style, const json_t *object,
                      const char *name);
/* Prints the table, unless it has no rows, and frees it. */
void table_finish(struct table *table, FILE *stream, bool with_headings);
