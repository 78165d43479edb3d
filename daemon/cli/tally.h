/* The account that a bulk run gives of its inputs. A zeroed one is empty. */
#pragma once

#include "daemon/base/buffer.h"

#include <jansson.h>
#include <stdbool.h>

enum fate {
    FATE_ACCEPTED,
    FATE_REFUSED,
    FATE_UNKNOWN, /* sent, and perhaps accepted */
    FATE_COUNT
};

struct tally {
    int64_t inputs[FATE_COUNT];
    struct buffer ranges[FATE_COUNT]; /* of line numbers: "1-40, 43" */
    enum fate run_fate;               /* of the range that is still growing */
    int64_t run_first, run_last;
    int64_t succeeded, unsuccessful;
    json_t *causes; /* why jobs did not succeed, with counts */
};

/* In the order of the lines. */
void tally_input(struct tally *tally, int64_t line, enum fate fate);
void tally_outcome(struct tally *tally, const json_t *job);
/* These write to stderr. `more` says that there is, or may be, input that was not sent. */
void tally_report_inputs(struct tally *tally, bool more);
void tally_report_outcomes(const struct tally *tally, int64_t elapsed);
void tally_free(struct tally *tally);
