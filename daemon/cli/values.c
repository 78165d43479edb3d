#include "daemon/cli/values.h"

#include "config/units.h"
#include "daemon/base/clock.h"
#include "daemon/cli/session.h"
#include "proto/json_read.h"
#include "proto/json_write.h"

#include <errno.h>

int64_t value_int(const char *what, const char *text, int64_t min, int64_t max) {
    char *end;
    errno = 0;
    long long value = strtoll(text, &end, 10);
    if (end == text || end[strspn(end, " \t\r\n")])
        cli_fail_usage("%s must be a whole number, not '%s'", what, text);
    if (errno || value < min || value > max)
        cli_fail_usage("%s must be from %lld to %lld, not %s", what, (long long)min, (long long)max,
                       text);
    return value;
}

int64_t value_job_id(const char *text) {
    return value_int("a job id", text, 1, INT64_C(1) << 53);
}

int64_t value_duration(const char *what, const char *text) {
    AUTO_BUFFER struct buffer error = {0};
    int64_t duration;
    if (!units_parse_duration(text, &duration, &error))
        cli_fail_usage("%s: %s", what, buffer_text(&error));
    return duration;
}

static time_t local_seconds(struct tm *parts) {
    parts->tm_isdst = -1;
    return mktime(parts);
}

int64_t value_time(const char *what, const char *text, int direction) {
    static const char *const formats[] = {"%T", "%R", "%F", "%F %T", "%F %R", "%FT%T", "%FT%R"};
    int64_t exact;
    if (json_read_time(text, &exact))
        return exact;
    time_t now = time(NULL);
    for (size_t i = 0; i < ARRAY_SIZE(formats); i++) {
        struct tm parts;
        localtime_r(&now, &parts);
        parts.tm_hour = parts.tm_min = parts.tm_sec = 0;
        const char *rest = strptime(text, formats[i], &parts);
        if (!rest || *rest)
            continue;
        struct tm normal = parts;
        time_t seconds = local_seconds(&normal);
        if (seconds < 0 || normal.tm_mday != parts.tm_mday) /* 30 February */
            break;
        if (!strchr(formats[i], 'F') && (seconds - now) * direction < 0) {
            parts.tm_mday += direction;
            seconds = local_seconds(&parts);
        }
        return seconds * SECOND;
    }
    cli_fail_usage(
        "%s: '%s' is not a time; write 18:30, '2030-01-31 18:30' or 2030-01-31T18:30:00Z", what,
        text);
}

json_t *value_json(const char *what, const char *text) {
    json_error_t error;
    json_t *value = json_read(slice_of(text), &error, NULL);
    if (!value)
        cli_fail_usage("%s is not JSON: %s", what, error.text);
    return value;
}

void value_set_text(json_t *params, const char *name, const char *text) {
    if (text && json_object_set_new(params, name, json_string(text)) < 0)
        cli_fail_usage("%s: '%s' is not UTF-8", name, text);
}

json_t *value_of_time(int64_t time) {
    AUTO_BUFFER struct buffer quoted = {0};
    json_write_time(&quoted, time);
    return json_stringn(quoted.data + 1, quoted.size - 2);
}
