/* Whatever a plugin host or resident program writes, and however it is cut into reads, the outcome
 * is a failure with a message or a success whose result is one line of JSON. */
#include "daemon/runner/outcome.h"
#include "daemon/runner/reply.h"
#include "proto/json_read.h"

#include <assert.h>
#include <sys/param.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static void check_outcome(enum reply_state state, const struct run_outcome *outcome) {
    bool failed = outcome->status != RUN_SUCCEEDED;
    assert(failed == (outcome->message != NULL));
    assert(failed || state != REPLY_IS_FATAL);
    assert((state == REPLY_IS_LAST_WORDS) == (outcome->backtrace != NULL));
    if (!outcome->result)
        return;
    assert(!failed && state == REPLY_IS_WHOLE && !strchr(outcome->result, '\n'));
    json_error_t error;
    json_t *result = json_read(slice_of(outcome->result), &error, NULL);
    assert(result);
    json_decref(result);
}

static void feed(struct slice all, size_t step, bool from_plugin) {
    struct run_outcome outcome = OUTCOME_SUCCESS;
    enum reply_state state = REPLY_IS_PARTIAL;
    for (size_t known = 0; known < all.size && state == REPLY_IS_PARTIAL; known += step) {
        struct slice received = {all.data, MIN(known + step, all.size)};
        state = from_plugin ? reply_read_plugin(received, &outcome)
                            : reply_read_resident(received, known, 7, &outcome);
        check_outcome(state, &outcome);
    }
    run_outcome_clear(&outcome);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    struct slice all = {(const char *)data, size};
    for (int from_plugin = 0; from_plugin < 2; from_plugin++) {
        feed(all, size, from_plugin);
        feed(all, 3, from_plugin);
    }
    /* The same bytes as a plugin's result, which spares the fuzzer from finding a header. */
    struct run_outcome outcome = OUTCOME_SUCCESS;
    check_outcome(reply_apply((struct reply){REPLY_RESULT, all}, &outcome), &outcome);
    run_outcome_clear(&outcome);
    return 0;
}
