#include "recorder/features/api/discovery.h"

#include <stdlib.h>
#include <unistd.h>

#include "wire/socket.h"

#define SOCKET_PREFIX "plugprof."

struct Discovery {
    char *socket_name;
    GHashTable *sockets; /* by pid */
};

static void close_socket(void *socket)
{
    close(GPOINTER_TO_INT(socket));
}

Discovery *discovery_new(const char *socket_name)
{
    Discovery *discovery = g_new(Discovery, 1);

    *discovery =
        (Discovery){ g_strdup(socket_name), g_hash_table_new_full(NULL, NULL, NULL, close_socket) };
    return discovery;
}

void discovery_free(Discovery *discovery)
{
    g_hash_table_unref(discovery->sockets);
    g_free(discovery->socket_name);
    g_free(discovery);
}

void discovery_add(Discovery *discovery, pid_t pid)
{
    if (g_hash_table_contains(discovery->sockets, GINT_TO_POINTER(pid)))
        return;

    g_autofree char *name = g_strdup_printf("%s.for.%d", discovery->socket_name, pid);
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

pid_t discovery_recorder(const char *socket_name)
{
    return (pid_t)strtol(socket_name + strlen(SOCKET_PREFIX), NULL, 10);
}

GStrv discovery_find(pid_t pid, GError **error)
{
    g_autofree char *sockets = NULL;

    if (!g_file_get_contents("/proc/self/net/unix", &sockets, NULL, error))
        return NULL;

    g_autoptr(GRegex) pattern = g_regex_new(" @(" SOCKET_PREFIX "\\d+\\.[0-9a-f]+)\\.for\\.(\\d+)$",
                                            G_REGEX_MULTILINE | G_REGEX_RAW, 0, NULL);
    g_autoptr(GMatchInfo) match = NULL;
    GPtrArray *found = g_ptr_array_new();

    for (g_regex_match(pattern, sockets, 0, &match); g_match_info_matches(match);
         g_match_info_next(match, NULL)) {
        g_autofree char *socket_name = g_match_info_fetch(match, 1);
        g_autofree char *recorded = g_match_info_fetch(match, 2);

        if ((strtol(recorded, NULL, 10) == pid || discovery_recorder(socket_name) == pid) &&
            !g_ptr_array_find_with_equal_func(found, socket_name, g_str_equal, NULL))
            g_ptr_array_add(found, g_steal_pointer(&socket_name));
    }
    g_ptr_array_add(found, NULL);
    return (GStrv)g_ptr_array_free(found, false);
}
