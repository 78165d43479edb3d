/* Values from the command line. A bad one ends the program with a usage error that names `what`. */
#pragma once

#include <jansson.h>
#include <stdint.h>

int64_t value_int(const char *what, const char *text, int64_t min, int64_t max);
int64_t value_job_id(const char *text);
int64_t value_duration(const char *what, const char *text);
/* RFC 3339, or a local "DATE", "DATE HH:MM[:SS]" or "HH:MM[:SS]". A bare time of day is the next
 * one when `direction` is 1, and the last one when it is -1. */
int64_t value_time(const char *what, const char *text, int direction);
json_t *value_json(const char *what, const char *text);

/* Sets nothing if `text` is NULL. */
void value_set_text(json_t *params, const char *name, const char *text);
/* The protocol's form of a time. Any thread may call. */
json_t *value_of_time(int64_t time);
