#include "daemon/cli/inputs.h"

#include <stdio.h>
#include <utlist.h>

static struct input *add(struct inputs *inputs, struct slice text) {
    struct input *input = xcalloc(1, sizeof *input + text.size);
    input->line = inputs->lines.number;
    input->size = text.size;
    memcpy(input->text, text.data, text.size);
    HASH_ADD(hh, inputs->held, line, sizeof input->line, input);
    inputs->unreported = inputs->unreported ?: input;
    inputs->held_bytes += input->size;
    inputs->read++;
    return input;
}

struct input *inputs_next(struct inputs *inputs, bool *needs_stdin) {
    struct input *input = inputs->put_back;
    if (input) {
        DL_DELETE(inputs->put_back, input);
        return input;
    }
    if (HASH_COUNT(inputs->held) >= INPUTS_MAX_HELD || inputs->held_bytes >= INPUTS_MAX_BYTES)
        return NULL;
    struct slice text;
    if (lines_next(&inputs->lines, &text))
        return add(inputs, text);
    *needs_stdin = !inputs->lines.at_eof;
    return NULL;
}

void inputs_put_back(struct inputs *inputs, struct input *input) {
    DL_APPEND(inputs->put_back, input);
}

void inputs_give_up(struct inputs *inputs) {
    struct input *input;
    DL_FOREACH (inputs->put_back, input)
        input->settled = true;
    inputs->put_back = NULL;
}

struct input *inputs_find(const struct inputs *inputs, int64_t line) {
    struct input *input;
    HASH_FIND(hh, inputs->held, &line, sizeof line, input);
    return input;
}

struct input *inputs_newest(const struct inputs *inputs) {
    struct input *input = inputs->held;
    while (input && input->hh.next)
        input = input->hh.next;
    return input;
}

static void release_if_done(struct inputs *inputs, struct input *input) {
    if (!input->reported || input->running_job)
        return;
    inputs->held_bytes -= input->size;
    HASH_DEL(inputs->held, input);
    free(input);
}

void inputs_end_wait(struct inputs *inputs, struct input *input) {
    input->running_job = 0;
    release_if_done(inputs, input);
}

void inputs_report(struct inputs *inputs, struct tally *tally, struct progress *progress,
                   bool all) {
    struct input *input;
    while ((input = inputs->unreported) && (input->settled || all)) {
        if (input->printout) {
            progress_hide(progress);
            puts(input->printout);
            free(input->printout);
        }
        tally_input(tally, input->line, input->fate);
        input->reported = true;
        inputs->unreported = input->hh.next;
        release_if_done(inputs, input);
    }
}

void inputs_free(struct inputs *inputs) {
    struct input *input = inputs->held, *next;
    HASH_CLEAR(hh, inputs->held);
    for (; input; input = next) {
        next = input->hh.next;
        free(input);
    }
    buffer_free(&inputs->lines.pending);
}
