/* The messages that reach a serving host, and the deliveries that it holds. Any thread may call. */
#pragma once

#include <stdbool.h>

/* Subscribes to the answers to pulls and to the requests of other hosts and of clients. */
void intake_open(void);
/* Tells JetStream that every delivery held is still being worked on. */
void intake_keep_alive(void);
bool intake_is_idle(void);
