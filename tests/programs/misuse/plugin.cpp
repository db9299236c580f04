// Each function misuses memory in one way. With -DMENDED it is its own clean twin.
#include <malloc.h>

#include <cstdint>
#include <cstdlib>
#include <cstring>

#include "host.h"

#ifdef MENDED
#define FAULT(faulty, mended) mended
#else
#define FAULT(faulty, mended) faulty
#endif

#define CASE(name) extern "C" void name(const Host *host __attribute__((unused)))

struct Node {
    long value;
    Node *next;
    Node *other;
};

static char *make(size_t size)
{
    return static_cast<char *>(malloc(size));
}

static void drop(void *block)
{
    free(block);
}

CASE(free_twice)
{
    char *block = make(96);
    drop(block);
    FAULT(free(block), );
}

CASE(free_large_twice)
{
    char *block = make(3 << 20);
    drop(block);
    FAULT(free(block), );
}

CASE(free_after_realloc)
{
    char *block = make(16), *grown = static_cast<char *>(realloc(block, 4000));
    FAULT(free(block), );
    free(grown);
}

CASE(free_what_the_host_freed)
{
    char *block = host->lend(40);
    host->take_back();
    FAULT(free(block), (void)block);
}

CASE(free_the_middle)
{
    char *block = make(96);
    FAULT(free(block + 32), );
    free(block);
}

CASE(free_a_static)
{
    static char fallback[64];
    free(FAULT(fallback, strdup(fallback)));
}

CASE(free_a_local)
{
    char local[64] = "";
    free(FAULT(local, strdup(local)));
}

CASE(free_what_new_made)
{
    Node *node = new Node;
    FAULT(free(node), delete node);
}

CASE(delete_what_malloc_made)
{
    Node *node = reinterpret_cast<Node *>(make(sizeof(Node)));
    FAULT(delete node, free(node));
}

CASE(delete_an_array)
{
    Node *nodes = new Node[3];
    FAULT(delete nodes, delete[] nodes);
}

CASE(write_one_too_many)
{
    char *block = make(11);
    block[FAULT(11, 10)] = 0;
    drop(block);
}

CASE(write_far_past_the_end)
{
    char *block = make(FAULT(24, 100)), *next = make(24);
    for (int i = 0; i < 100; i++)
        block[i] = 'A';
    drop(next);
    drop(block);
}

CASE(write_before_the_start)
{
    char *block = make(24);
    block[FAULT(-1, 0)] = 'A';
    drop(block);
}

CASE(write_past_a_kept_block)
{
    static struct Kept {
        char *block = make(20);
        ~Kept()
        {
            FAULT(, free(block));
        }
    } kept;
    kept.block[FAULT(21, 19)] = 1;
}

CASE(write_after_free)
{
    char *block = make(200);
    FAULT(drop(block), );
    block[120] = 1;
    block[121] = 2;
    FAULT(, drop(block));
}

CASE(write_to_what_the_host_freed)
{
    static char *kept;
    kept = host->lend(200);
    FAULT(host->take_back(), );
    kept[120] = 1;
    FAULT(, host->take_back());
}

CASE(copy_too_much)
{
    char *block = make(FAULT(11, 12));
    strcpy(block, "hello world");
    drop(block);
}

CASE(copy_too_much_for_the_host)
{
    memset(host->lend(20), 'A', FAULT(21, 20));
    host->take_back();
}

CASE(copy_after_free)
{
    char *block = make(24);
    FAULT(drop(block), );
    memcpy(block + 4, "four", 5);
    FAULT(, drop(block));
}

CASE(store_too_much_for_the_host)
{
    char *block = host->lend(24);
    for (int i = 0; i < FAULT(32, 24); i++)
        block[i] = 'A';
    host->take_back();
}

CASE(follow_a_freed_pointer)
{
    Node last = {}, *first = reinterpret_cast<Node *>(make(sizeof(Node)));
    first->other = &last;
    FAULT(drop(first), );
    first->other->value++;
    FAULT(, drop(first));
}

CASE(follow_an_unset_pointer)
{
    Node *node = reinterpret_cast<Node *>(make(sizeof(Node)));
    FAULT(, node->other = nullptr);
    if (node->other)
        node->other->next = node;
    drop(node);
}

CASE(free_an_unset_pointer)
{
    Node *node = reinterpret_cast<Node *>(make(sizeof(Node)));
    FAULT(, node->other = nullptr);
    free(node->other);
    drop(node);
}

CASE(read_what_is_unmapped)
{
    char *block = make(40 << 20);
    block[5000] = 1;
    FAULT(drop(block), );
    if (*static_cast<volatile char *>(block + 5000) != 1)
        abort();
    FAULT(, drop(block));
}

static Node *singleton;

CASE(use_a_destroyed_static)
{
    struct User {
        ~User()
        {
            FAULT(singleton->value = 77, );
        }
    };
    struct Owner {
        Owner()
        {
            singleton = new Node;
        }
        ~Owner()
        {
            delete singleton;
        }
    };
    static User user;
    static Owner owner;
}

// The rest is correct.

CASE(let_the_host_indulge)
{
    if (host->indulge())
        abort();
}

static void expect(bool holds)
{
    if (!holds)
        abort();
}

static bool is_filled(const unsigned char *block, size_t size, unsigned char byte)
{
    return !size || (block[0] == byte && memcmp(block, block + 1, size - 1) == 0);
}

CASE(rely_on_every_contract)
{
    unsigned char *block = nullptr, byte = 0;
    size_t used = 0;

    for (size_t step = 0, size = 1; step < 120; step++) {
        block = static_cast<unsigned char *>(realloc(block, size));
        expect(is_filled(block, used < size ? used : size, byte));
        used = malloc_usable_size(block);
        expect(used >= size);
        memset(block, ++byte, used);
        size = step < 60 ? size + size / 4 + 1 : size - size / 5;
    }
    expect(!realloc(block, SIZE_MAX / 2 + 4096) && is_filled(block, used, byte));
    free(block);

    for (size_t alignment = sizeof(void *); alignment <= 8192; alignment *= 2) {
        void *aligned = nullptr;
        expect(posix_memalign(&aligned, alignment, 100) == 0 &&
               uintptr_t(aligned) % alignment == 0);
        memset(aligned, 1, malloc_usable_size(aligned));
        free(aligned);
    }
    block = static_cast<unsigned char *>(calloc(25, 4));
    expect(is_filled(block, 100, 0));
    free(block);
    free(malloc(0));

    struct alignas(256) Wide {
        char bytes[256];
    } *wide = new Wide[2];
    expect(uintptr_t(wide) % 256 == 0);
    delete[] wide;

    char *hosts = host->lend(20);
    memset(hosts, 1, malloc_usable_size(hosts));
    host->take_back();
}
