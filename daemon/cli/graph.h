/* The recent throughput of each pool, as bar graphs. */
#pragma once

#include <jansson.h>
#include <stdio.h>

/* `history` is a JSON object that the caller owns, empty at first. */
void graph_sample(json_t *history, const json_t *stats);
/* Takes at most `lines` lines. */
void graph_print(FILE *stream, json_t *history, int width, int lines);
