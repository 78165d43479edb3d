/* Removes finished jobs, with their output, when they are too old or history is too large. */
#pragma once

#include "daemon/store/writer.h"

/* One transaction that removes about `budget` jobs at most. Returns the wall-clock time at which
 * there is more to remove: now, later or FOREVER. */
int64_t prune_step(struct writer *writer, const char *state_dir,
                   const struct store_settings *settings, int64_t budget);
