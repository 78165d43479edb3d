/* Turns records into rows, within a transaction. */
#pragma once

#include "daemon/store/store.h"
#include "daemon/store/tallies.h"

struct writer {
    struct database database;
    struct tallies tallies;
    struct known_origin *origins;
};

void writer_write(struct writer *writer, const struct store_write *writes, size_t count);
/* After a rollback, which may have taken new origins with it, and before closing. */
void writer_forget_origins(struct writer *writer);
