/* The main function of a runner process. */
#pragma once

_Noreturn void supervisor_main(void);
