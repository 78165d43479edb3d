/* Many threads post; one thread takes everything at once. It never blocks and wakes nobody. */
#pragma once

#include <stdatomic.h>
#include <stdbool.h>
#include <stddef.h>

struct mail {
    struct mail *next;
};

struct mailbox {
    _Atomic(struct mail *) newest;
};

static inline void mailbox_post(struct mailbox *mailbox, struct mail *mail) {
    mail->next = atomic_load_explicit(&mailbox->newest, memory_order_relaxed);
    while (!atomic_compare_exchange_weak(&mailbox->newest, &mail->next, mail))
        ;
}

static inline bool mailbox_is_empty(struct mailbox *mailbox) {
    return !atomic_load(&mailbox->newest);
}

/* Oldest first. */
static inline struct mail *mailbox_take(struct mailbox *mailbox) {
    struct mail *oldest = NULL;
    for (struct mail *mail = atomic_exchange(&mailbox->newest, NULL), *older; mail; mail = older) {
        older = mail->next;
        mail->next = oldest;
        oldest = mail;
    }
    return oldest;
}
