#include "config/units.h"

#include "daemon/base/clock.h"
#include "proto/json_write.h"

#include <ctype.h>
#include <strings.h>

struct unit {
    int64_t factor;
    const char *spellings[6]; /* the first is the one printed */
};

/* Largest first. */
static const struct unit duration_units[] = {
    {7 * 86400 * SECOND, {"w", "week", "weeks"}},
    {86400 * SECOND, {"d", "day", "days"}},
    {3600 * SECOND, {"h", "hr", "hrs", "hour", "hours"}},
    {60 * SECOND, {"m", "min", "mins", "minute", "minutes"}},
    {SECOND, {"s", "sec", "secs", "second", "seconds"}},
    {MILLISECOND, {"ms", "msec", "millisecond", "milliseconds"}},
    {1, {"us", "µs", "usec", "microsecond", "microseconds"}},
    {0},
};

static const struct unit size_units[] = {
    {INT64_C(1) << 40, {"TiB", "Ti", "T"}},
    {1 << 30, {"GiB", "Gi", "G"}},
    {1 << 20, {"MiB", "Mi", "M"}},
    {1 << 10, {"KiB", "Ki", "K"}},
    {1, {"B", "byte", "bytes"}},
    {INT64_C(1000000000000), {"TB"}},
    {1000000000, {"GB"}},
    {1000000, {"MB"}},
    {1000, {"kB"}},
    {0},
};

struct quantity {
    const char *name, *examples, *unit_names;
    const struct unit *units;
};

static const struct quantity duration = {"duration", "30s, 5m or 1h30m", "us, ms, s, m, h, d or w",
                                         duration_units};
static const struct quantity size = {"size", "512B, 64MiB or 1.5GiB", "B, KiB, MiB, GiB or TiB",
                                     size_units};

static int64_t factor_of(const struct quantity *quantity, const char *word, size_t length) {
    /* systemd reads M as months, and most other programs as minutes. */
    if (quantity == &duration && length == 1 && *word == 'M')
        return 0;
    for (const struct unit *unit = quantity->units; unit->factor; unit++)
        for (const char *const *spelling = unit->spellings; *spelling; spelling++)
            if (strlen(*spelling) == length && strncasecmp(*spelling, word, length) == 0)
                return unit->factor;
    return 0;
}

static const char *skip_blanks(const char *text) {
    return text + strspn(text, " \t");
}

/* Reads digits with an optional fraction as *digits / *scale, so that 1.1s is exact. */
static const char *read_decimal(const char *at, __int128 *digits, int64_t *scale) {
    bool in_fraction = false;
    for (*digits = 0, *scale = 1;; at++) {
        if (*at == '.' && !in_fraction && isdigit((unsigned char)at[1])) {
            in_fraction = true;
        } else if (!isdigit((unsigned char)*at)) {
            return at;
        } else if (*digits <= INT64_MAX && *scale <= INT64_MAX / 10) {
            *digits = *digits * 10 + (*at - '0');
            *scale *= in_fraction ? 10 : 1;
        }
    }
}

static bool refuse(struct buffer *error, const char *text, const char *cause, const char *detail) {
    json_write_text(error, (struct slice){text, strnlen(text, 80)});
    buffer_printf(error, " %s %s", cause, detail);
    return false;
}

static bool parse(const struct quantity *quantity, const char *text, int64_t *result,
                  struct buffer *error) {
    const char *at = skip_blanks(text);
    if (*at == '-')
        return refuse(error, text, "is negative; write a value such as", quantity->examples);
    __int128 total = 0;
    do {
        __int128 digits;
        int64_t scale;
        const char *end = read_decimal(at, &digits, &scale), *word = skip_blanks(end);
        size_t length = strcspn(word, "0123456789., \t");
        if (end == at || (length == 0 && *word) || (quantity == &size && total))
            return refuse(error, text, "is not understood; write a value such as",
                          quantity->examples);
        if (length == 0 && (digits || total))
            return refuse(error, text, "needs a unit; write a value such as", quantity->examples);
        int64_t factor = length ? factor_of(quantity, word, length) : 1;
        if (factor == 0)
            return refuse(error, text, "has an unknown unit; use", quantity->unit_names);
        if (digits && digits * factor < scale)
            return refuse(error, text, "is too small for a", quantity->name);
        total += digits * factor / scale;
        if (total >= INT64_MAX)
            return refuse(error, text, "is too large for a", quantity->name);
        at = skip_blanks(word + length);
    } while (*at);
    *result = (int64_t)total;
    return true;
}

bool units_parse_duration(const char *text, int64_t *microseconds, struct buffer *error) {
    return parse(&duration, text, microseconds, error);
}

bool units_parse_size(const char *text, int64_t *bytes, struct buffer *error) {
    return parse(&size, text, bytes, error);
}

static void format_count(int64_t count, const struct unit *unit, struct buffer *out) {
    buffer_add_int(out, count);
    buffer_add_text(out, unit->spellings[0]);
}

void units_format_duration(int64_t microseconds, struct buffer *out) {
    if (microseconds == 0)
        buffer_add_text(out, "0s");
    /* From days down: 30d reads better than 4w2d. */
    for (const struct unit *unit = duration_units + 1; microseconds; unit++) {
        if (microseconds / unit->factor)
            format_count(microseconds / unit->factor, unit, out);
        microseconds %= unit->factor;
    }
}

void units_format_size(int64_t bytes, struct buffer *out) {
    const struct unit *unit = size_units;
    while (unit->factor > 1 && (bytes == 0 || bytes % unit->factor))
        unit++;
    format_count(bytes / unit->factor, unit, out);
}
