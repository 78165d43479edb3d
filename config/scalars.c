/* The types of setting that hold a single value. */
#include "config/setting.h"
#include "config/spelling.h"
#include "config/units.h"

#include <strings.h>

typedef bool number_parser(const char *text, int64_t *value, struct buffer *error);
typedef void number_formatter(int64_t value, struct buffer *out);

static bool parse_count(const char *text, int64_t *value, struct buffer *error) {
    /* YAML 1.1 reads 010 as eight, and YAML 1.2 as ten. */
    if (spelling_parse_int(text, value) && (text[0] != '0' || !text[1]))
        return true;
    spelling_add_excerpt(error, slice_of(text));
    buffer_add_text(error, " is not a whole number; write plain digits, with no leading zero");
    return false;
}

static void format_count(int64_t value, struct buffer *out) {
    buffer_add_int(out, value);
}

static bool read_number(struct loader *loader, const struct setting *setting, const char *text,
                        number_parser *parse, number_formatter *format, int64_t *value) {
    if (setting->word && strcasecmp(text, setting->word) == 0) {
        *value = setting->word_value;
        return true;
    }
    AUTO_BUFFER struct buffer cause = {0};
    if (parse(text, value, &cause)) {
        if (*value >= setting->min && *value <= setting->max)
            return true;
        bool low = *value < setting->min;
        buffer_printf(&cause, "%.80s is too %s; the %s is ", text, low ? "small" : "large",
                      low ? "least" : "most");
        format(low ? setting->min : setting->max, &cause);
    }
    if (setting->word)
        buffer_printf(&cause, " (or write %s)", setting->word);
    return loader_fail(loader, "%s", buffer_text(&cause));
}

static void print_number(const struct setting *setting, int64_t value, number_formatter *format,
                         struct buffer *out) {
    if (setting->word && value == setting->word_value)
        buffer_add_text(out, setting->word);
    else
        format(value, out);
}

static bool read_int64(struct loader *loader, const struct setting *setting,
                       const struct node *node, void *field) {
    return read_number(loader, setting, node->text, parse_count, format_count, field);
}

static void print_int64(const struct setting *setting, const void *field, struct buffer *out) {
    print_number(setting, *(const int64_t *)field, format_count, out);
}

static bool read_int(struct loader *loader, const struct setting *setting, const struct node *node,
                     void *field) {
    int64_t value = 0;
    bool ok = read_int64(loader, setting, node, &value);
    *(int *)field = (int)value;
    return ok;
}

static void print_int(const struct setting *setting, const void *field, struct buffer *out) {
    print_number(setting, *(const int *)field, format_count, out);
}

static bool read_duration(struct loader *loader, const struct setting *setting,
                          const struct node *node, void *field) {
    struct setting bounded = *setting;
    bounded.max = LONGEST_DURATION;
    return read_number(loader, &bounded, node->text, units_parse_duration, units_format_duration,
                       field);
}

static void print_duration(const struct setting *setting, const void *field, struct buffer *out) {
    print_number(setting, *(const int64_t *)field, units_format_duration, out);
}

static bool read_size(struct loader *loader, const struct setting *setting, const struct node *node,
                      void *field) {
    struct setting bounded = *setting;
    bounded.max = INT64_C(1) << 50;
    return read_number(loader, &bounded, node->text, units_parse_size, units_format_size, field);
}

static void print_size(const struct setting *setting, const void *field, struct buffer *out) {
    print_number(setting, *(const int64_t *)field, units_format_size, out);
}

static bool read_bool(struct loader *loader, const struct setting *setting UNUSED,
                      const struct node *node, void *field) {
    return spelling_parse_bool(node->text, field) ||
           loader_fail(loader, "\"%.80s\" is not understood; write true or false", node->text);
}

static void print_bool(const struct setting *setting UNUSED, const void *field,
                       struct buffer *out) {
    buffer_add_text(out, *(const bool *)field ? "true" : "false");
}

static bool read_choice(struct loader *loader, const struct setting *setting,
                        const struct node *node, void *field) {
    unsigned count = 0;
    for (; setting->choices[count]; count++) {
        if (strcasecmp(node->text, setting->choices[count]) == 0) {
            *(unsigned *)field = count;
            return true;
        }
    }
    AUTO_BUFFER struct buffer remedy = {0};
    spelling_add_suggestion(&remedy, node->text, setting->choices, count);
    return loader_fail(loader, "unknown value \"%.80s\"; %s", node->text, buffer_text(&remedy));
}

static void print_choice(const struct setting *setting, const void *field, struct buffer *out) {
    buffer_add_text(out, setting->choices[*(const unsigned *)field]);
}

static bool read_text(struct loader *loader, const struct setting *setting, const struct node *node,
                      void *field) {
    if (setting->min && !node->text[strspn(node->text, " \t\n")])
        return loader_fail(loader, "is empty; give a value");
    if (setting->max && strlen(node->text) > (size_t)setting->max)
        return loader_fail(loader, "is over the limit of %d bytes; shorten it", (int)setting->max);
    *(char **)field = loader_copy(loader, node->text);
    return true;
}

void settings_print_text(const struct setting *setting UNUSED, const void *field,
                         struct buffer *out) {
    const char *text = *(char *const *)field;
    if (text)
        spelling_add_yaml(out, text);
}

static bool read_path(struct loader *loader, const struct setting *setting UNUSED,
                      const struct node *node, void *field) {
    return (*(char **)field = loader_path(loader, node->text));
}

const struct setting_type setting_int = {false, read_int, print_int};
const struct setting_type setting_int64 = {false, read_int64, print_int64};
const struct setting_type setting_duration = {false, read_duration, print_duration};
const struct setting_type setting_size = {false, read_size, print_size};
const struct setting_type setting_bool = {false, read_bool, print_bool};
const struct setting_type setting_choice = {false, read_choice, print_choice};
const struct setting_type setting_text = {false, read_text, settings_print_text};
const struct setting_type setting_path = {false, read_path, settings_print_text};
