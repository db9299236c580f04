#include "recorder/features/api/discovery.h"

#include <stdlib.h>
#include <unistd.h>

#include "wire/socket.h"

#define SOCKET_PREFIX "plugprof."

struct Discovery {
    char *door;
    GHashTable *sockets; /* by pid */
};

static void close_socket(void *socket)
{
    close(GPOINTER_TO_INT(socket));
}

Discovery *discovery_new(const char *door)
{
    Discovery *discovery = g_new(Discovery, 1);

    *discovery =
        (Discovery){ g_strdup(door), g_hash_table_new_full(NULL, NULL, NULL, close_socket) };
    return discovery;
}

void discovery_free(Discovery *discovery)
{
    g_hash_table_unref(discovery->sockets);
    g_free(discovery->door);
    g_free(discovery);
}

void discovery_add(Discovery *discovery, pid_t pid)
{
    if (g_hash_table_contains(discovery->sockets, GINT_TO_POINTER(pid)))
        return;

    g_autofree char *name = g_strdup_printf("%s.for.%d", discovery->door, pid);
    struct sockaddr_un address;
    const socklen_t size = control_socket_address(name, &address);
    const int post = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0);

    if (post >= 0 && bind(post, (struct sockaddr *)&address, size) == 0)
        g_hash_table_insert(discovery->sockets, GINT_TO_POINTER(pid), GINT_TO_POINTER(post));
    else if (post >= 0)
        close(post);
}

void discovery_remove(Discovery *discovery, pid_t pid)
{
    g_hash_table_remove(discovery->sockets, GINT_TO_POINTER(pid));
}

pid_t discovery_recorder(const char *door)
{
    return (pid_t)strtol(door + strlen(SOCKET_PREFIX), NULL, 10);
}

GStrv discovery_find(pid_t pid, GError **error)
{
    g_autofree char *sockets = NULL;

    if (!g_file_get_contents("/proc/self/net/unix", &sockets, NULL, error))
        return NULL;

    g_autoptr(GRegex) signpost =
        g_regex_new(" @(" SOCKET_PREFIX "\\d+\\.[0-9a-f]+)\\.for\\.(\\d+)$",
                    G_REGEX_MULTILINE | G_REGEX_RAW, 0, NULL);
    g_autoptr(GMatchInfo) match = NULL;
    GPtrArray *doors = g_ptr_array_new();

    for (g_regex_match(signpost, sockets, 0, &match); g_match_info_matches(match);
         g_match_info_next(match, NULL)) {
        g_autofree char *door = g_match_info_fetch(match, 1);
        g_autofree char *recorded = g_match_info_fetch(match, 2);

        if ((strtol(recorded, NULL, 10) == pid || discovery_recorder(door) == pid) &&
            !g_ptr_array_find_with_equal_func(doors, door, g_str_equal, NULL))
            g_ptr_array_add(doors, g_steal_pointer(&door));
    }
    g_ptr_array_add(doors, NULL);
    return (GStrv)g_ptr_array_free(doors, false);
}
