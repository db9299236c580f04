#include "recorder/control/signposts.h"

#include <stdlib.h>
#include <unistd.h>

#include "wire/door.h"

#define DOOR_PREFIX "plugprof."

struct Signposts {
    char *door;
    GHashTable *sockets; /* by pid */
};

static void close_socket(void *socket)
{
    close(GPOINTER_TO_INT(socket));
}

Signposts *signposts_new(const char *door)
{
    Signposts *signposts = g_new(Signposts, 1);

    *signposts =
        (Signposts){ g_strdup(door), g_hash_table_new_full(NULL, NULL, NULL, close_socket) };
    return signposts;
}

void signposts_free(Signposts *signposts)
{
    g_hash_table_unref(signposts->sockets);
    g_free(signposts->door);
    g_free(signposts);
}

void signposts_add(Signposts *signposts, pid_t pid)
{
    if (g_hash_table_contains(signposts->sockets, GINT_TO_POINTER(pid)))
        return;

    g_autofree char *name = g_strdup_printf("%s.for.%d", signposts->door, pid);
    struct sockaddr_un address;
    const socklen_t size = door_address(name, &address);
    const int post = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0);

    if (post >= 0 && bind(post, (struct sockaddr *)&address, size) == 0)
        g_hash_table_insert(signposts->sockets, GINT_TO_POINTER(pid), GINT_TO_POINTER(post));
    else if (post >= 0)
        close(post);
}

void signposts_remove(Signposts *signposts, pid_t pid)
{
    g_hash_table_remove(signposts->sockets, GINT_TO_POINTER(pid));
}

pid_t signposts_recorder(const char *door)
{
    return (pid_t)strtol(door + strlen(DOOR_PREFIX), NULL, 10);
}

GStrv signposts_find(pid_t pid, GError **error)
{
    g_autofree char *sockets = NULL;

    if (!g_file_get_contents("/proc/self/net/unix", &sockets, NULL, error))
        return NULL;

    g_autoptr(GRegex) signpost = g_regex_new(" @(" DOOR_PREFIX "\\d+\\.[0-9a-f]+)\\.for\\.(\\d+)$",
                                             G_REGEX_MULTILINE | G_REGEX_RAW, 0, NULL);
    g_autoptr(GMatchInfo) match = NULL;
    GPtrArray *doors = g_ptr_array_new();

    for (g_regex_match(signpost, sockets, 0, &match); g_match_info_matches(match);
         g_match_info_next(match, NULL)) {
        g_autofree char *door = g_match_info_fetch(match, 1);
        g_autofree char *recorded = g_match_info_fetch(match, 2);

        if ((strtol(recorded, NULL, 10) == pid || signposts_recorder(door) == pid) &&
            !g_ptr_array_find_with_equal_func(doors, door, g_str_equal, NULL))
            g_ptr_array_add(doors, g_steal_pointer(&door));
    }
    g_ptr_array_add(doors, NULL);
    return (GStrv)g_ptr_array_free(doors, false);
}
