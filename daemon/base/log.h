/* The program's own messages, on stderr, from any thread. Job failures go to the error log. */
#pragma once

#include "daemon/base/alloc.h"

#include <syslog.h>

void log_message(int level, const char *format, ...) PRINTF_LIKE(2);

#define log_error(...) log_message(LOG_ERR, __VA_ARGS__)
#define log_warning(...) log_message(LOG_WARNING, __VA_ARGS__)
#define log_info(...) log_message(LOG_INFO, __VA_ARGS__)
