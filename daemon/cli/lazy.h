/* Libraries that only tables and `top` need are loaded on first use. Linked in the usual way, they
 * would double the start-up time of every `jobpool submit`. */
#pragma once

/* The function `name` of `library`, with the type that its header declares. */
#define LAZY(library, name)                                                                        \
    ({                                                                                             \
        static typeof(name) *function;                                                             \
        function ?: (function = lazy_symbol(library, #name));                                      \
    })

/* Ends the program if it is missing. Also selects UTF-8, which both libraries look for. */
void *lazy_symbol(const char *library, const char *name) __attribute__((returns_nonnull));
