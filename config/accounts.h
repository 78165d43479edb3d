/* Settings that name users and groups, by name or by number. */
#pragma once

#include "config/setting.h"

extern const struct setting_type setting_group; /* gid_t */
extern const struct setting_type setting_user;  /* struct task_user * */
extern const struct setting_type setting_allow; /* struct task_allow */

/* The home folder of a user; for "", of the one that the task being read runs as. */
const char *accounts_home(struct loader *loader, const char *name);
