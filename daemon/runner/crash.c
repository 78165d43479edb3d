/* The handler allocates nothing, since a corrupt heap is a common reason to be in it. */
#include "daemon/runner/crash.h"

#include "daemon/runner/descriptors.h"
#include "daemon/runner/wire.h"
#include "proto/limits.h"

#include <dlfcn.h>
#include <execinfo.h>
#include <fcntl.h>
#include <link.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    MAX_FRAMES = 34,
    HANDLER_FRAMES = 2, /* the handler and the kernel's way back from it */
    LINE_BYTES = 256,
};

static const char *plugin;
static pid_t host;
static void *frames[MAX_FRAMES];

/* dladdr knows only exported functions. The file's symbol table has the static ones too. */
static const char *find_static_function(const char *path, uintptr_t offset) {
    AUTO_CLOSE int fd = open(path, O_RDONLY | O_CLOEXEC);
    struct stat status;
    if (fd < 0 || fstat(fd, &status) < 0)
        return NULL;
    const char *file = mmap(NULL, status.st_size, PROT_READ, MAP_PRIVATE, fd, 0);
    if (file == MAP_FAILED)
        return NULL;
    const ElfW(Ehdr) *header = (const void *)file;
    const ElfW(Shdr) *sections = (const void *)(file + header->e_shoff);
    for (const ElfW(Shdr) *table = sections; table < sections + header->e_shnum; table++) {
        if (table->sh_type != SHT_SYMTAB)
            continue;
        const ElfW(Sym) *symbol = (const void *)(file + table->sh_offset);
        for (size_t left = table->sh_size / sizeof *symbol; left > 0; left--, symbol++)
            if (ELF64_ST_TYPE(symbol->st_info) == STT_FUNC &&
                offset - symbol->st_value < symbol->st_size)
                return file + sections[table->sh_link].sh_offset + symbol->st_name;
    }
    return NULL;
}

static void describe_frame(char line[LINE_BYTES], int number, const char *address) {
    Dl_info info;
    struct link_map *library;
    if (!dladdr1(address, &info, (void **)&library, RTLD_DL_LINKMAP)) {
        snprintf(line, LINE_BYTES, "#%d %p\n", number, (const void *)address);
        return;
    }
    const char *path = library->l_name[0] ? library->l_name : OWN_BINARY;
    uintptr_t offset = (uintptr_t)address - library->l_addr;
    const char *function = info.dli_sname ? info.dli_sname : find_static_function(path, offset);
    bool is_plugin = strncmp(path, "/proc/self/fd/", strlen("/proc/self/fd/")) == 0;
    snprintf(line, LINE_BYTES, "#%d %.140s (%.80s+%#zx)\n", number, function ? function : "??",
             basename(is_plugin ? plugin : info.dli_fname), (size_t)offset);
}

static void send_backtrace(void) {
    static struct {
        struct reply_header header;
        char text[MAX_FRAMES * LINE_BYTES];
    } reply = {.header.kind = REPLY_BACKTRACE};
    for (int i = HANDLER_FRAMES; i < MAX_FRAMES && frames[i]; i++) {
        /* A caller's address is that of the instruction after its call. */
        describe_frame(reply.text + reply.header.size, i - HANDLER_FRAMES,
                       (const char *)frames[i] - (i > HANDLER_FRAMES));
        reply.header.size = strlen(reply.text);
    }
    fd_write_all(REPLIES_FD, &reply, sizeof reply.header + reply.header.size);
}

/* After a call through a bad pointer there is no code to unwind from. Start at the caller. */
static void undo_bad_call(const siginfo_t *info, ucontext_t *context) {
#ifdef __x86_64__
    greg_t *registers = context->uc_mcontext.gregs;
    if (info->si_signo == SIGSEGV && (greg_t)info->si_addr == registers[REG_RIP]) {
        registers[REG_RIP] = *(greg_t *)registers[REG_RSP] - 1;
        registers[REG_RSP] += sizeof(greg_t);
    }
#else
    (void)info, (void)context;
#endif
}

static void on_fatal_signal(int signal, siginfo_t *info, void *context) {
    static _Atomic pid_t reporter;
    static volatile sig_atomic_t entries, cause;
    pid_t other = 0;
    if (!atomic_compare_exchange_strong(&reporter, &other, gettid()) && other != gettid())
        sleep(5); /* the first thread to crash is about to end the process */
    if (entries++ == 0)
        cause = signal;
    alarm(10); /* in case another thread holds a lock that the unwinder needs */
    /* Walking a smashed stack can fault too. That comes back here, with the frames found so far. */
    if (getpid() == host && entries == 1) {
        undo_bad_call(info, context);
        backtrace(frames, MAX_FRAMES);
    }
    if (getpid() == host && entries <= 2)
        send_backtrace();
    sigaction(cause, &(struct sigaction){.sa_handler = SIG_DFL}, NULL);
    raise(cause);
}

void crash_watch(const char *plugin_name) {
    plugin = plugin_name;
    host = getpid();
    void *frame;
    backtrace(&frame, 1);         /* the first call loads the unwinder, which allocates */
    static char stack[256 * KIB]; /* an overflow leaves no room on the ordinary one */
    sigaltstack(&(stack_t){.ss_sp = stack, .ss_size = sizeof stack}, NULL);
    const int fatal[] = {SIGSEGV, SIGBUS, SIGILL, SIGFPE, SIGABRT, SIGTRAP, SIGSYS};
    struct sigaction action = {.sa_sigaction = on_fatal_signal,
                               .sa_flags = SA_SIGINFO | SA_ONSTACK | SA_NODEFER};
    for (size_t i = 0; i < ARRAY_SIZE(fatal); i++)
        sigaction(fatal[i], &action, NULL);
}
