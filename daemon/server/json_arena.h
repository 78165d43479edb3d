/* Parses a request into a block that is used again for the next, since allocation is about half of
 * jansson's time. For the loop thread, one tree at a time, which must not be changed or kept. */
#pragma once

#include "proto/json_read.h"

json_t *json_arena_read(struct slice text, json_error_t *error, bool *too_large);
void json_arena_release(json_t *tree);
