/* Clients choose the values, and glibc's regexec keeps every DFA state that a value leads to: with
 * `.*-.{20}` its time is quadratic and its memory never comes back. So a pattern is compiled to
 * steps, and all the ways through them advance together, one character at a time (Thompson). */
#include "config/pattern.h"

#include <ctype.h>
#include <unistr.h>

enum {
    STEP_LIMIT = 10000,
    NESTING_LIMIT = 64,
    NO_MAXIMUM = -1,
};

enum operation {
    ANY_OF,  /* takes a character in one of the RANGE steps that follow */
    NONE_OF, /* takes a character in none of them */
    RANGE,
    FORK, /* goes on both at the next step and at its target */
    JUMP,
    AT_START,
    AT_END,
};

/* Targets are relative, so a run of steps can be moved or repeated as it is. */
struct step {
    enum operation operation;
    int target;
    ucs4_t low, high;
};

struct pattern {
    int count;
    struct step steps[];
};

struct compiler {
    const char *at;
    const char *problem;
    struct buffer code;
    int depth;
};

static bool fail(struct compiler *compiler, const char *problem) {
    compiler->problem = problem;
    return false;
}

static int here(const struct compiler *compiler) {
    return (int)(compiler->code.size / sizeof(struct step));
}

static struct step *step_at(const struct compiler *compiler, int index) {
    return (struct step *)compiler->code.data + index;
}

static void add(struct compiler *compiler, enum operation operation, int target) {
    buffer_add(&compiler->code, &(struct step){operation, target, 0, 0}, sizeof(struct step));
}

static void add_range(struct compiler *compiler, ucs4_t low, ucs4_t high) {
    buffer_add(&compiler->code, &(struct step){RANGE, 0, low, high}, sizeof(struct step));
}

/* Moves the steps from `start` on into `run`, and returns their number. */
static int cut(struct compiler *compiler, int start, struct buffer *run) {
    int count = here(compiler) - start;
    buffer_add(run, step_at(compiler, start), count * sizeof(struct step));
    compiler->code.size -= run->size;
    return count;
}

static bool check_size(struct compiler *compiler) {
    return here(compiler) <= STEP_LIMIT ||
           fail(compiler, "the pattern is too large with its repeats written out; limit the "
                          "length with `max` rather than {m,n}");
}

static bool accept_character(struct compiler *compiler, char character) {
    bool found = *compiler->at == character;
    compiler->at += found;
    return found;
}

static ucs4_t take_character(struct compiler *compiler) {
    ucs4_t character;
    compiler->at += u8_mbtouc(&character, (const uint8_t *)compiler->at, strnlen(compiler->at, 4));
    return character;
}

static bool compile_class(struct compiler *compiler) {
    static const struct {
        const char *name, *ranges;
    } classes[] = {
        {"[:alnum:]", "09AZaz"},   {"[:alpha:]", "AZaz"},
        {"[:blank:]", "\t\t  "},   {"[:cntrl:]", "\1\37\177\177"},
        {"[:digit:]", "09"},       {"[:graph:]", "!~"},
        {"[:lower:]", "az"},       {"[:print:]", " ~"},
        {"[:punct:]", "!/:@[`{~"}, {"[:space:]", "\t\r  "},
        {"[:upper:]", "AZ"},       {"[:xdigit:]", "09AFaf"},
    };
    for (size_t i = 0; i < ARRAY_SIZE(classes); i++) {
        if (strncmp(compiler->at, classes[i].name, strlen(classes[i].name)) != 0)
            continue;
        for (const char *range = classes[i].ranges; *range; range += 2)
            add_range(compiler, range[0] == 1 ? 0 : range[0], range[1]);
        compiler->at += strlen(classes[i].name);
        return true;
    }
    return fail(compiler, "unknown class; use one such as [[:alpha:]], or list the characters");
}

static bool compile_bracket_item(struct compiler *compiler) {
    const char *at = compiler->at;
    if (!at[0])
        return fail(compiler, "a [ is never closed; add the ], or write \\[ for the character");
    if (at[0] == '[' && at[1] && strchr(":.=", at[1]))
        return compile_class(compiler);
    /* POSIX reads [\d] as a backslash or a d, which nobody means. */
    if (at[0] == '\\' && at[1] != '\\')
        return fail(compiler, "a backslash escapes nothing inside [ ]; write 0-9 for \\d, put ] "
                              "first and - last, and write \\\\ for a backslash");
    compiler->at += at[0] == '\\';
    ucs4_t low = take_character(compiler), high = low;
    if (compiler->at[0] == '-' && compiler->at[1] && compiler->at[1] != ']') {
        compiler->at++;
        high = take_character(compiler);
    }
    add_range(compiler, low, high);
    return low <= high || fail(compiler, "a range runs backwards; put a literal - last in the [ ]");
}

static bool compile_bracket(struct compiler *compiler) {
    const char *end = strchrnul(compiler->at, ']');
    if (compiler->at[0] == ':' && end - compiler->at > 2 && end[-1] == ':')
        return fail(compiler, "a class needs two pairs of brackets, as in [[:digit:]]");
    int start = here(compiler);
    add(compiler, accept_character(compiler, '^') ? NONE_OF : ANY_OF, 0);
    do
        if (!compile_bracket_item(compiler) || !check_size(compiler))
            return false;
    while (!accept_character(compiler, ']'));
    step_at(compiler, start)->target = here(compiler) - start;
    return true;
}

static bool compile_branches(struct compiler *compiler);

static bool compile_atom(struct compiler *compiler) {
    ucs4_t character = take_character(compiler);
    switch (character) {
    case '(':
        if (++compiler->depth > NESTING_LIMIT)
            return fail(compiler, "groups are nested too deeply; simplify the pattern");
        if (!compile_branches(compiler))
            return false;
        compiler->depth--;
        return accept_character(compiler, ')') ||
               fail(compiler, "a ( is never closed; add the ), or write \\( for the character");
    case '[':
        return compile_bracket(compiler);
    case '^':
    case '$':
        add(compiler, character == '^' ? AT_START : AT_END, 1);
        return true;
    case '.':
        add(compiler, NONE_OF, 1);
        return true;
    case '*':
    case '+':
    case '?':
    case '{':
        return fail(compiler, "a *, +, ? or { has nothing to repeat; this is a POSIX extended "
                              "regular expression: write .* for any text, and ( ) for (?: )");
    case '\\':
        if (!ispunct((unsigned char)*compiler->at) || strchr("<>", *compiler->at))
            return fail(compiler, "POSIX patterns have no escapes such as \\d, \\w or \\s; write "
                                  "[0-9], [[:alnum:]_] or [[:space:]]");
        character = take_character(compiler);
    }
    add(compiler, ANY_OF, 2);
    add_range(compiler, character, character);
    return true;
}

static int take_count(struct compiler *compiler, int otherwise) {
    if (!isdigit((unsigned char)*compiler->at))
        return otherwise;
    unsigned long count = strtoul(compiler->at, (char **)&compiler->at, 10);
    return count > STEP_LIMIT ? STEP_LIMIT + 1 : (int)count;
}

/* Repeats the steps from `start` on. */
static bool compile_repeat(struct compiler *compiler, int start) {
    char sign = *compiler->at++;
    int min = sign == '+', max = sign == '?' ? 1 : NO_MAXIMUM;
    if (sign == '{') {
        bool is_empty = *compiler->at == '}';
        min = take_count(compiler, 0);
        max = accept_character(compiler, ',') ? take_count(compiler, NO_MAXIMUM) : min;
        if (is_empty || !accept_character(compiler, '}') || (max != NO_MAXIMUM && max < min))
            return fail(compiler, "write a repeat as {3}, {3,} or {3,5}, and the character as \\{");
    }
    AUTO_BUFFER struct buffer run = {0};
    int size = cut(compiler, start, &run), copies = max == NO_MAXIMUM ? min ?: 1 : max;
    for (int i = 0; size && i < copies; i++) {
        if (i >= min)
            add(compiler, FORK, (copies - i) * (size + 1) + (max == NO_MAXIMUM));
        buffer_add(&compiler->code, run.data, run.size);
        if (!check_size(compiler))
            return false;
    }
    if (size && max == NO_MAXIMUM)
        add(compiler, FORK, -size);
    return true;
}

static bool compile_branches(struct compiler *compiler) {
    AUTO_BUFFER struct buffer exits = {0};
    for (;;) {
        int branch = here(compiler);
        while (*compiler->at && !strchr("|)", *compiler->at)) {
            int atom = here(compiler);
            if (!compile_atom(compiler) || !check_size(compiler))
                return false;
            if (*compiler->at && strchr("*+?{", *compiler->at) && !compile_repeat(compiler, atom))
                return false;
        }
        if (!accept_character(compiler, '|'))
            break;
        AUTO_BUFFER struct buffer run = {0};
        add(compiler, FORK, cut(compiler, branch, &run) + 2);
        buffer_add(&compiler->code, run.data, run.size);
        buffer_add(&exits, &(int){here(compiler)}, sizeof(int));
        add(compiler, JUMP, 0);
        if (!check_size(compiler))
            return false;
    }
    for (size_t i = 0; i < exits.size / sizeof(int); i++) {
        int jump = ((int *)exits.data)[i];
        step_at(compiler, jump)->target = here(compiler) - jump;
    }
    return true;
}

struct pattern *pattern_compile(const char *text, const char **problem) {
    struct compiler compiler = {.at = text};
    struct pattern *pattern = NULL;
    buffer_grow(&compiler.code, 0);
    if (compile_branches(&compiler) &&
        (!*compiler.at || fail(&compiler, "a ) closes nothing; write \\) for the character"))) {
        pattern = xmalloc(sizeof *pattern + compiler.code.size);
        pattern->count = here(&compiler);
        memcpy(pattern->steps, compiler.code.data, compiler.code.size);
    }
    *problem = compiler.problem;
    buffer_free(&compiler.code);
    return pattern;
}

size_t pattern_size(const struct pattern *pattern) {
    return pattern->count * sizeof(struct step);
}

static bool takes(const struct step *step, ucs4_t character) {
    bool listed = false;
    for (int i = 1; i < step->target; i++)
        listed |= character >= step[i].low && character <= step[i].high;
    return listed == (step->operation == ANY_OF);
}

/* The steps that the value so far leads to. The one past the last means a match. */
struct step_set {
    uint16_t *members;
    bool *is_member;
    int count;
};

static void include(struct step_set *set, int index) {
    if (!set->is_member[index]) {
        set->is_member[index] = true;
        set->members[set->count++] = index;
    }
}

bool pattern_matches(const struct pattern *pattern, struct slice value) {
    int last = pattern->count;
    uint16_t members[2][last + 1];
    bool is_member[2][last + 1];
    memset(is_member, 0, sizeof is_member);
    struct step_set sets[2] = {{members[0], is_member[0], 0}, {members[1], is_member[1], 0}};
    include(&sets[0], 0);
    for (size_t at = 0, turn = 0; sets[turn].count; turn = !turn) {
        struct step_set *now = &sets[turn], *next = &sets[!turn];
        bool at_start = at == 0, at_end = at == value.size;
        ucs4_t character = 0;
        if (!at_end)
            at += u8_mbtouc(&character, (const uint8_t *)value.data + at, value.size - at);
        /* Steps that take no character add to the set while it is being walked. */
        for (int i = 0; i < now->count; i++) {
            int index = now->members[i];
            if (index == last)
                continue;
            const struct step *step = &pattern->steps[index];
            enum operation operation = step->operation;
            if (operation == FORK)
                include(now, index + 1);
            if (operation == ANY_OF || operation == NONE_OF) {
                if (takes(step, character))
                    include(next, index + step->target);
            } else if ((operation != AT_START || at_start) && (operation != AT_END || at_end)) {
                include(now, index + step->target);
            }
        }
        if (at_end)
            return now->is_member[last];
        while (now->count)
            now->is_member[now->members[--now->count]] = false;
    }
    return false;
}
