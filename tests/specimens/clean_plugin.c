/* The control for leaky_plugin.c: acquires the same things, leaves nothing.
 *
 * The work is done by the first call of plugin_main, or by a constructor when
 * built with -DFROM_CONSTRUCTOR.  The lone block and the list are freed at
 * once; everything else only by a destructor, that is, inside dlclose.  A
 * checker that looks before the destructors have run reports false leaks.
 */
#include <fcntl.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <sys/mman.h>

#include "host_api.h"
#include "specimen.h"

enum { MAPPING_SIZE = 20480 };

struct node {
    struct node *next;
    char payload[200 - sizeof(struct node *)];
};

static atomic_bool acquired;
static void *cache, *given, *mapping;
static int fd;
static pthread_key_t key;

static FRAME void use_block(void)
{
    void *block = malloc(1111);

    ESCAPE(block);
    free(block);
}

static FRAME void use_list(void)
{
    struct node *head = NULL;

    for (int i = 0; i < 10; i++) {
        struct node *node = calloc(1, sizeof *node);

        REQUIRE(node);
        node->next = head;
        head = node;
    }
    ESCAPE(head);
    while (head) {
        struct node *next = head->next;

        free(head);
        head = next;
    }
}

static void key_destructor(void *value)
{
    free(value);
}

static FRAME void acquire_everything(void)
{
    if (atomic_exchange(&acquired, true))
        return;
    use_block();
    cache = malloc(2222);
    use_list();
    if (host_keep) {
        given = malloc(4444);
        host_keep(given);
    }
    fd = open("/dev/null", O_RDONLY | O_CLOEXEC);
    REQUIRE(fd >= 0);
    mapping = mmap(NULL, MAPPING_SIZE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    REQUIRE(mapping != MAP_FAILED);
    REQUIRE(pthread_key_create(&key, key_destructor) == 0);
}

__attribute__((destructor)) static void release_everything(void)
{
    if (!atomic_load(&acquired))
        return;
    pthread_key_delete(key);
    munmap(mapping, MAPPING_SIZE);
    close(fd);
    if (given)
        host_release(given);
    free(cache);
}

#ifdef FROM_CONSTRUCTOR
__attribute__((constructor)) static void clean_constructor(void)
{
    acquire_everything();
}
#endif

EXPORT void plugin_main(void)
{
    acquire_everything(); /* does nothing if the constructor came first */
}
