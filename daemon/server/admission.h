/* Which new clients are let in. One that is not is told why. */
#pragma once

#include "daemon/server/server.h"

/* False if waiting clients can be neither served nor told, so trying again at once would spin. */
bool admission_accept(struct server *server);
void admission_leave(struct server *server, uid_t uid);
/* Dismisses the connection that holds the most, if all together hold too much. */
void admission_limit_buffers(struct server *server);
