#include "daemon/cli/lazy.h"

#include "daemon/cli/session.h"

#include <dlfcn.h>
#include <locale.h>

void *lazy_symbol(const char *library, const char *name) {
    if (MB_CUR_MAX == 1)
        setlocale(LC_CTYPE, "C.UTF-8");
    void *handle = dlopen(library, RTLD_LAZY);
    void *symbol = handle ? dlsym(handle, name) : NULL;
    if (!symbol)
        cli_fail(STATUS_OTHER, "%s; --json works without it", dlerror());
    return symbol;
}
