#include "daemon/base/log.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>

void log_message(int level, const char *format, ...) {
    char text[4096];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    fprintf(stderr, "%s: %s%s\n", program_invocation_short_name,
            level == LOG_WARNING ? "warning: " : "", text);
}
