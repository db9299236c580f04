/* A plugin that maps memory in the way that the variable HOW names. */
#include <fcntl.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>

#include "work.h"

#define KEEP __attribute__((noinline))

enum { PAGE = 4096, MIB = 1 << 20, PRIVATE = MAP_PRIVATE | MAP_ANONYMOUS };
enum { WRITABLE = PROT_READ | PROT_WRITE };

void *volatile held[4];

KEEP static void map_ten_pages(void)
{
    for (int i = 0; i < 10; i++)
        held[0] = mmap(NULL, PAGE, WRITABLE, PRIVATE, -1, 0);
}

KEEP static void map_and_unmap(void)
{
    munmap(mmap(NULL, MIB, WRITABLE, PRIVATE, -1, 0), MIB);
}

KEEP static void map_and_punch_hole(void)
{
    munmap((char *)mmap(NULL, 8 * PAGE, WRITABLE, PRIVATE, -1, 0) + 2 * PAGE, 3 * PAGE);
}

KEEP static void map_file(void)
{
    void *start = mmap(NULL, PAGE, PROT_READ, MAP_PRIVATE, open("/proc/self/exe", O_RDONLY), 0);

    REQUIRE(mremap(start, PAGE, 2 * PAGE, MREMAP_MAYMOVE) != MAP_FAILED);
}

KEEP static void *reserve(void)
{
    return held[1] = mmap(NULL, 16 * PAGE, PROT_NONE, PRIVATE, -1, 0);
}

KEEP static void commit(void *start)
{
    held[1] = mmap(start, 4 * PAGE, WRITABLE, PRIVATE | MAP_FIXED, -1, 0);
}

KEEP static void map_and_grow(void)
{
    held[2] = mremap(mmap(NULL, PAGE, WRITABLE, PRIVATE, -1, 0), PAGE, 7 * PAGE, MREMAP_MAYMOVE);
}

static void fill(void *start, size_t size)
{
    REQUIRE(start && start != MAP_FAILED);
    held[3] = memset(start, 1, size);
}

void plugin_main(void)
{
    const char *how = getenv("HOW") ?: "";

    if (strcmp(how, "known") == 0) {
        fill(malloc(40 * MIB), 40 * MIB);
        fill(mmap(NULL, 24 * MIB, WRITABLE, PRIVATE, -1, 0), 24 * MIB);
    } else if (strcmp(how, "hidden") == 0) {
        fill(sbrk(64 * MIB), 64 * MIB);
    } else if (strcmp(how, "shared") == 0) {
        const int fd = memfd_create("shared", 0);

        REQUIRE(ftruncate(fd, 96 * MIB) == 0);
        fill(mmap(NULL, 96 * MIB, WRITABLE, MAP_SHARED, fd, 0), 96 * MIB);
        fill(malloc(65 * MIB), 65 * MIB);
    } else {
        map_ten_pages();
        map_and_unmap();
        map_and_punch_hole();
        map_file();
        commit(reserve());
        map_and_grow();
    }
}
