/* Ctrl-C, SIGTERM and SIGHUP, for the commands that have something to do before they end. */
#pragma once

#include <stdnoreturn.h>

/* A signal that was ignored at start-up, as under nohup, stays ignored. Also ignores SIGPIPE. */
void interrupt_catch(void);
/* How many have come. */
int interrupt_count(void);
/* Readable from an interrupt until interrupt_acknowledge; -1 before interrupt_catch. */
int interrupt_descriptor(void);
void interrupt_acknowledge(void);
/* If one has come, dies of it. A shell leaves its loop only for a child that died of Ctrl-C. */
void interrupt_die_if_any(void);
noreturn void interrupt_die_of(int number);
