#pragma once

#include <check.h>

/* Each test_*.c file defines this; main.c runs it. */
Suite *test_suite(void);
