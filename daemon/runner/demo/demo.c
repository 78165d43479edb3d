/* The example plugin. */
#include "proto/jobpool_plugin.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

static int demo_noop(struct jobpool_call *call) {
    (void)call;
    return 0;
}

static int demo_echo(struct jobpool_call *call) {
    call->set_result(call, call->args, call->args_size);
    return 0;
}

static int demo_fail(struct jobpool_call *call) {
    return call->fail(call, "the demo plugin failed, as asked");
}

static int demo_crash(struct jobpool_call *call) {
    /* With no setup, the state is NULL. */
    *(volatile int *)call->state = 1;
    return 0;
}

static int demo_hang(struct jobpool_call *call) {
    (void)call;
    for (;;)
        pause();
    return 0;
}

static int64_t now_ms(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * 1000 + now.tv_nsec / 1000000;
}

/* Args are compact, so one number is easy to find. For more, link a JSON library. */
static int demo_sleep(struct jobpool_call *call) {
    static const char key[] = "\"ms\":";
    const char *member = strstr(call->args, key);
    char *end = NULL;
    int64_t left = member ? strtoll(member + strlen(key), &end, 10) : -1;
    if (left < 0 || (*end != ',' && *end != '}'))
        return call->fail(call, "sleep needs `ms`, a whole number of milliseconds");
    for (int64_t start = now_ms(), total = left; left > 0; left = total - (now_ms() - start)) {
        if (call->cancelled(call))
            return call->fail(call, "cancelled");
        usleep((left < 10 ? left : 10) * 1000);
    }
    return 0;
}

/* The CRC-32 of the job's stdin, as gzip and zlib compute it. */
static int demo_checksum(struct jobpool_call *call) {
    if (!call->input)
        return call->fail(call, "checksum needs stdin");
    uint32_t crc = UINT32_MAX;
    for (size_t i = 0; i < call->input_size; i++) {
        crc ^= (unsigned char)call->input[i];
        for (int bit = 0; bit < 8; bit++)
            crc = crc >> 1 ^ (crc & 1 ? 0xEDB88320 : 0);
    }
    char result[64];
    int size = snprintf(result, sizeof result, "{\"crc32\":\"%08" PRIx32 "\",\"bytes\":%zu}", ~crc,
                        call->input_size);
    call->set_result(call, result, size);
    return 0;
}

static const struct jobpool_function functions[] = {
    {"noop", demo_noop}, {"echo", demo_echo},   {"fail", demo_fail},         {"crash", demo_crash},
    {"hang", demo_hang}, {"sleep", demo_sleep}, {"checksum", demo_checksum}, {NULL, NULL},
};

const struct jobpool_plugin jobpool_plugin = {.abi = JOBPOOL_PLUGIN_ABI, .functions = functions};
