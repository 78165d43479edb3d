/* Text for people. Each function appends to `out`, and nothing appended holds a control code. */
#pragma once

#include "daemon/base/escape.h"

#include <jansson.h>
#include <stdbool.h>
#include <stdio.h>

/* As the parameters of an SGR escape sequence. */
enum style {
    STYLE_PLAIN = 0,
    STYLE_BOLD = 1,
    STYLE_DIM = 2,
    STYLE_RED = 31,
    STYLE_GREEN = 32,
    STYLE_YELLOW = 33,
    STYLE_CYAN = 36,
};

/* Whether stdout is a terminal that wants colour. */
bool text_has_colour(void);
/* The width of the terminal at `descriptor`; 0 if it is none. */
int text_terminal_width(int descriptor);
/* Writes trusted text, in `style` if stdout has colour. */
void text_print_styled(FILE *stream, enum style style, const char *text);

/* A string or bytes as escaped text; anything else as JSON. */
void text_add_value(struct buffer *out, const json_t *value);
/* An object as name=value words, quoted where a value has a space. Paths under `folder`, which may
 * be NULL, are made relative to it. */
void text_add_args(struct buffer *out, const json_t *args, const char *folder);
/* Rounded: 0.25ms, 12ms, 3.4s, 5m10s, 2h05m, 3d04h. */
void text_add_duration(struct buffer *out, int64_t microseconds);
/* An RFC 3339 time in the local zone. `brief` leaves out today's date. */
void text_add_time(struct buffer *out, const char *text, bool brief);
void text_add_gauge(struct buffer *out, double part, double whole, int width);
