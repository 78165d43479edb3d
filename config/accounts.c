#include "config/accounts.h"

#include "config/spelling.h"

#include <grp.h>
#include <pwd.h>
#include <unistd.h>

/* A reload runs beside other threads, hence the _r functions. A group's entry lists its members. */
enum {
    USER_ENTRY_BYTES = 16 * 1024,
    GROUP_ENTRY_BYTES = 1024 * 1024,
};

static bool parse_id(const char *text, id_t *id) {
    int64_t number;
    if (!spelling_parse_int(text, &number) || number < 0 || number >= (id_t)-1)
        return false;
    *id = (id_t)number;
    return true;
}

static struct passwd *find_user(struct loader *loader, const char *name, struct passwd *entry,
                                char *room) {
    struct passwd *found = NULL;
    id_t id;
    if (parse_id(name, &id))
        getpwuid_r(id, entry, room, USER_ENTRY_BYTES, &found);
    else
        getpwnam_r(name, entry, room, USER_ENTRY_BYTES, &found);
    if (!found)
        loader_fail(loader, "there is no user \"%.80s\"; check the name, or add the user", name);
    return found;
}

static bool read_uid(struct loader *loader, const char *name, id_t *id) {
    struct passwd entry;
    char room[USER_ENTRY_BYTES];
    if (parse_id(name, id))
        return true;
    if (!find_user(loader, name, &entry, room))
        return false;
    *id = entry.pw_uid;
    return true;
}

static bool read_gid(struct loader *loader, const char *name, id_t *id) {
    if (parse_id(name, id))
        return true;
    struct group entry, *found = NULL;
    AUTO_FREE char *room = xmalloc(GROUP_ENTRY_BYTES);
    getgrnam_r(name, &entry, room, GROUP_ENTRY_BYTES, &found);
    if (!found)
        return loader_fail(loader, "there is no group \"%.80s\"; check the name, or add the group",
                           name);
    *id = found->gr_gid;
    return true;
}

static void print_uid(id_t id, struct buffer *out) {
    struct passwd entry, *found = NULL;
    char room[USER_ENTRY_BYTES];
    getpwuid_r(id, &entry, room, sizeof room, &found);
    if (found)
        spelling_add_yaml(out, found->pw_name);
    else
        buffer_add_int(out, id);
}

static void print_gid(id_t id, struct buffer *out) {
    struct group entry, *found = NULL;
    AUTO_FREE char *room = xmalloc(GROUP_ENTRY_BYTES);
    getgrgid_r(id, &entry, room, GROUP_ENTRY_BYTES, &found);
    if (found)
        spelling_add_yaml(out, found->gr_name);
    else
        buffer_add_int(out, id);
}

const char *accounts_home(struct loader *loader, const char *name) {
    const char *home = loader->user ? loader->user->home : getenv("HOME");
    if (!*name && home && home[0] == '/')
        return home;
    struct passwd entry;
    char room[USER_ENTRY_BYTES];
    AUTO_FREE char *own = xasprintf("%u", geteuid());
    return find_user(loader, *name ? name : own, &entry, room) ? loader_copy(loader, entry.pw_dir)
                                                               : NULL;
}

static bool read_group(struct loader *loader, const struct setting *setting UNUSED,
                       const struct node *node, void *field) {
    return read_gid(loader, node->text, field);
}

static void print_group(const struct setting *setting UNUSED, const void *field,
                        struct buffer *out) {
    if (*(const gid_t *)field != (gid_t)-1)
        print_gid(*(const gid_t *)field, out);
}

/* Listing a user's groups reads the whole group database, so it is done once a load. */
static struct task_user *describe_user(struct loader *loader, const struct passwd *entry) {
    struct task_user **known = (struct task_user **)loader->known_users.data;
    for (size_t i = 0; i < loader->known_users.size / sizeof(void *); i++)
        if (strcmp(known[i]->name, entry->pw_name) == 0)
            return known[i];
    struct task_user *user = loader_array(loader, 1, sizeof *user);
    user->name = loader_copy(loader, entry->pw_name);
    user->home = loader_copy(loader, entry->pw_dir);
    user->uid = entry->pw_uid;
    user->gid = entry->pw_gid;
    int count = 32;
    do
        user->groups = loader_array(loader, count, sizeof *user->groups);
    while (getgrouplist(user->name, user->gid, user->groups, &count) < 0);
    user->group_count = count;
    buffer_add(&loader->known_users, &user, sizeof(void *));
    return user;
}

static bool read_user(struct loader *loader, const struct setting *setting UNUSED,
                      const struct node *node, void *field) {
    struct passwd entry;
    char room[USER_ENTRY_BYTES];
    if (!find_user(loader, node->text, &entry, room))
        return false;
    if (entry.pw_uid == geteuid())
        return true;
    if (geteuid() != 0)
        return loader_fail(loader,
                           "running jobs as %s needs a daemon that runs as root; run it as root, "
                           "or remove this line",
                           entry.pw_name);
    loader->user = *(struct task_user **)field = describe_user(loader, &entry);
    return true;
}

static void print_user(const struct setting *setting UNUSED, const void *field,
                       struct buffer *out) {
    const struct task_user *user = *(struct task_user *const *)field;
    if (user)
        spelling_add_yaml(out, user->name);
}

/* A single name stands for a list of one. */
static bool read_ids(struct loader *loader, const struct node *node,
                     bool (*read_id)(struct loader *, const char *, id_t *), id_t **ids,
                     size_t *count) {
    bool is_list = node->type == NODE_LIST;
    *count = is_list ? node->count : !node_is_blank(node) && !node_is_null(node);
    *ids = loader_array(loader, *count, sizeof **ids);
    for (size_t i = 0; i < *count; i++) {
        const struct node *item = is_list ? node->members[i].value : node;
        if (is_list)
            loader->line = node->members[i].line;
        if (!settings_expect_text(loader, item) || !read_id(loader, item->text, &(*ids)[i]))
            return false;
    }
    return true;
}

static void print_ids(const id_t *ids, size_t count, void (*print_id)(id_t, struct buffer *),
                      struct buffer *out) {
    buffer_add_char(out, '[');
    for (size_t i = 0; i < count; i++) {
        buffer_add_text(out, i ? ", " : "");
        print_id(ids[i], out);
    }
    buffer_add_char(out, ']');
}

static bool read_users(struct loader *loader, const struct setting *setting UNUSED,
                       const struct node *node, void *field) {
    struct task_allow *allow = CONTAINER_OF(field, struct task_allow, users);
    return read_ids(loader, node, read_uid, &allow->users, &allow->user_count);
}

static void print_users(const struct setting *setting UNUSED, const void *field,
                        struct buffer *out) {
    const struct task_allow *allow = CONTAINER_OF(field, struct task_allow, users);
    print_ids(allow->users, allow->user_count, print_uid, out);
}

static bool read_groups(struct loader *loader, const struct setting *setting UNUSED,
                        const struct node *node, void *field) {
    struct task_allow *allow = CONTAINER_OF(field, struct task_allow, groups);
    return read_ids(loader, node, read_gid, &allow->groups, &allow->group_count);
}

static void print_groups(const struct setting *setting UNUSED, const void *field,
                         struct buffer *out) {
    const struct task_allow *allow = CONTAINER_OF(field, struct task_allow, groups);
    print_ids(allow->groups, allow->group_count, print_gid, out);
}

static const struct setting_type setting_users = {true, read_users, print_users};
static const struct setting_type setting_groups = {true, read_groups, print_groups};

static const struct setting allow_table[] = {
    {SETTING(task_allow, users, setting_users)},
    {SETTING(task_allow, groups, setting_groups)},
    {0},
};

/* An `allow:` left empty could mean everyone or no one, so it is refused. */
static bool read_allow(struct loader *loader, const struct setting *setting UNUSED,
                       const struct node *node, void *field) {
    if (node->type != NODE_MAP)
        return loader_fail(loader, "write {users: [NAME], groups: [NAME]}, or {} for no one but "
                                   "root and the daemon's user");
    ((struct task_allow *)field)->given = true;
    return settings_read(loader, allow_table, node, ANY_VARIANT, field);
}

static void print_allow(const struct setting *setting UNUSED, const void *field,
                        struct buffer *out) {
    if (((const struct task_allow *)field)->given)
        settings_print(allow_table, ANY_VARIANT, field, 3, out);
}

const struct setting_type setting_group = {false, read_group, print_group};
const struct setting_type setting_user = {false, read_user, print_user};
const struct setting_type setting_allow = {true, read_allow, print_allow};
