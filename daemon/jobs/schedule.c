#include "daemon/jobs/schedule.h"

#include "daemon/base/clock.h"
#include "daemon/jobs/placement.h"

#include <sys/timerfd.h>
#include <unistd.h>

/* Setting the timer also makes it unreadable again. */
static void arm(struct schedule *schedule) {
    int64_t due = schedule->jobs.count ? schedule->jobs.entries[0].key : 0;
    timerfd_settime(schedule->fd, TFD_TIMER_ABSTIME,
                    &(struct itimerspec){.it_value = clock_timespec(due)}, NULL);
}

static void on_expiry(uv_poll_t *poll, int status, int events) {
    (void)status, (void)events;
    struct schedule *schedule = CONTAINER_OF(poll, struct schedule, poll);
    int64_t now = clock_read(schedule->clock);
    /* A bounded share each turn, so that a crowd due at once does not hold up clients. */
    for (int share = 1024; share > 0; share--) {
        if (!schedule->jobs.count || schedule->jobs.entries[0].key > now)
            break;
        placement_advance(job_heap_first(&schedule->jobs));
    }
    arm(schedule);
}

int schedule_open(struct schedule *schedule, uv_loop_t *loop, clockid_t clock) {
    int fd = timerfd_create(clock, TFD_NONBLOCK | TFD_CLOEXEC);
    if (fd < 0)
        return -errno;
    *schedule = (struct schedule){.clock = clock, .fd = fd};
    uv_poll_init(loop, &schedule->poll, fd);
    return uv_poll_start(&schedule->poll, UV_READABLE, on_expiry);
}

void schedule_add(struct schedule *schedule, struct job *job, int64_t due) {
    job_heap_add(&schedule->jobs, job, due);
    if (job_heap_first(&schedule->jobs) == job)
        arm(schedule);
}

void schedule_close(struct schedule *schedule) {
    if (!schedule->fd)
        return;
    uv_close((uv_handle_t *)&schedule->poll, NULL);
    close(schedule->fd);
    free(schedule->jobs.entries);
}
