/* The jobpool plugin interface. A plugin is a shared library that defines `jobpool_plugin`; it
 * links against nothing of jobpool's. Build one with: cc -shared -fPIC -o mine.so mine.c */
#ifndef JOBPOOL_PLUGIN_H
#define JOBPOOL_PLUGIN_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

/* Changes only when old plugins would break. New members go at the end of jobpool_call. */
#define JOBPOOL_PLUGIN_ABI 1

enum jobpool_stream {
    JOBPOOL_STDOUT = 1,
    JOBPOOL_STDERR = 2
};

/* One call into the plugin. It and its data belong to jobpool and last until the function returns.
 * Use it on the calling thread only. Each callback copies what it is given. */
struct jobpool_call {
    const char *task;
    void *state; /* what `setup` stored here, or NULL */

    int64_t job_id;
    int attempt;      /* from 1 */
    const char *args; /* a compact JSON object, followed by a NUL */
    size_t args_size;
    const char *input; /* the job's stdin, or NULL if it has none */
    size_t input_size;

    /* JSON becomes the job's result as it is; other bytes become a string. The last call counts. */
    void (*set_result)(struct jobpool_call *call, const void *data, size_t size);
    /* Fails the job with this message. Returns -1, for `return call->fail(call, ...)`. */
    int (*fail)(struct jobpool_call *call, const char *format, ...)
        __attribute__((format(printf, 2, 3)));
    /* Adds to the job's output. */
    void (*write)(struct jobpool_call *call, enum jobpool_stream stream, const void *data,
                  size_t size);
    /* True once the job was cancelled or timed out: clean up and return. Cheap to call. */
    bool (*cancelled)(struct jobpool_call *call);
};

struct jobpool_function {
    const char *name;                      /* the task's `function` */
    int (*run)(struct jobpool_call *call); /* 0 for success */
};

struct jobpool_plugin {
    int abi;                                  /* JOBPOOL_PLUGIN_ABI */
    const struct jobpool_function *functions; /* ends with a NULL name */
    /* Optional; once per worker and task, before its first job. The call carries no job. May set
     * call->state, which only one thread uses at a time. Returns 0 for success. */
    int (*setup)(struct jobpool_call *call);
    /* Optional; undoes a successful setup. Not called after a crash or SIGKILL. */
    void (*teardown)(void *state);
};

extern const struct jobpool_plugin jobpool_plugin __attribute__((visibility("default")));

#ifdef __cplusplus
}
#endif

#endif
