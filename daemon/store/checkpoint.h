/* Decides when the write-ahead log is folded into the database. */
#pragma once

#include <sqlite3.h>

/* Replaces SQLite's own rule. `commits_since` is its counter, and lives as long as `handle`. */
void checkpoint_when_due(sqlite3 *handle, int *commits_since);
