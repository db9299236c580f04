/* Maps one page of its own code a second time, as V8 does with its builtins, and runs it there.
 * The copy lies just below the libraries, where the whole program would not fit. */
#include <fcntl.h>
#include <sys/mman.h>

#include "work.h"

enum { PAGE = 4096 };

extern const char __executable_start[];
char large_data[1 << 30];

__attribute__((noinline, aligned(PAGE))) static void count_down(unsigned long from)
{
    for (volatile unsigned long left = from; left;)
        left--;
}

int main(void)
{
    const off_t offset = (const char *)count_down - __executable_start;
    void *room = mmap(NULL, 16 << 20, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    void (*copy)(unsigned long) = mmap(room, PAGE, PROT_READ | PROT_EXEC, MAP_PRIVATE | MAP_FIXED,
                                       open("/proc/self/exe", O_RDONLY), offset);

    REQUIRE(copy != MAP_FAILED);
    copy(200000000);
    return 0;
}
