/* In a plugin host: on a fatal signal, sends a backtrace to the worker, then dies of it. */
#pragma once

/* `plugin_name` is what the backtrace calls the library behind PLUGIN_FD. */
void crash_watch(const char *plugin_name);
