/* A plugin that leaves exactly this behind, once per load:
 *
 *   leak_direct    1,111 B   no pointer to it survives the call
 *   leak_static    2,222 B   held only by this plugin's data: lost at unload
 *   leak_list      2,000 B   10 nodes: the head lost directly, 9 indirectly
 *   give_to_host   4,444 B   still held by strict_host: NOT a leak
 *   leak_fd        one descriptor, open on /dev/null
 *   leak_mapping   one anonymous mapping of 20,480 B
 *   leak_key       one pthread key, whose destructor dangles after unload
 *
 * Heap lost after dlclose: 5,333 B in 12 blocks (3,533 B in 3 directly).
 *
 * The work is done by the first call of plugin_main, or by a constructor (that
 * is, inside dlopen) when built with -DFROM_CONSTRUCTOR.
 */
#include <fcntl.h>
#include <pthread.h>
#include <stdatomic.h>
#include <string.h>
#include <sys/mman.h>

#include "host_api.h"
#include "specimen.h"

struct node {
    struct node *next;
    char payload[200 - sizeof(struct node *)];
};

static void *volatile cache;

static FRAME void leak_direct(void)
{
    void *block = malloc(1111);

    ESCAPE(block);
}

static FRAME void leak_static(void)
{
    cache = malloc(2222);
}

static FRAME void leak_list(void)
{
    struct node *head = NULL;

    for (int i = 0; i < 10; i++) {
        struct node *node = calloc(1, sizeof *node);

        REQUIRE(node);
        node->next = head;
        head = node;
    }
    ESCAPE(head);
}

static FRAME void give_to_host(void)
{
    if (host_keep)
        host_keep(malloc(4444));
}

static FRAME void leak_fd(void)
{
    REQUIRE(open("/dev/null", O_RDONLY | O_CLOEXEC) >= 0);
}

static FRAME void leak_mapping(void)
{
    REQUIRE(mmap(NULL, 20480, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0) !=
            MAP_FAILED);
}

/* Never called: no thread stores a value under the key. */
static void key_destructor(void *value)
{
    free(value);
}

static FRAME void leak_key(void)
{
    pthread_key_t key;

    REQUIRE(pthread_key_create(&key, key_destructor) == 0);
}

/* Stale pointers in dead frames would hide leaks from a conservative scan. */
static FRAME void scrub_stack(void)
{
    char area[16384];

    memset(area, 0, sizeof area);
    ESCAPE(area);
}

static FRAME void leak_everything(void)
{
    static atomic_flag done = ATOMIC_FLAG_INIT;

    if (atomic_flag_test_and_set(&done))
        return;
    leak_direct();
    leak_static();
    leak_list();
    give_to_host();
    leak_fd();
    leak_mapping();
    leak_key();
    scrub_stack();
}

#ifdef FROM_CONSTRUCTOR
__attribute__((constructor)) static void leaky_constructor(void)
{
    leak_everything();
}
#endif

EXPORT void plugin_main(void)
{
    leak_everything(); /* does nothing if the constructor came first */
}
