/* The main function of a plugin host, whose library is behind PLUGIN_FD. Its words are
 *     serve PATH TASK FUNCTION           run jobs until their pipe closes
 *     check PATH [TASK FUNCTION]...      exit 0 if all are there; or say on stdout what is wrong
 * PATH is only for messages. */
#pragma once

_Noreturn void plugin_host_main(int argc, char **argv);
