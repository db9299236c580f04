#include <glib.h>
#include <sys/mman.h>
#include <unistd.h>

#include "recorder/scan/memory.h"

enum { SIZE = 300 << 10 }; /* more than the reader's window */

static void add_address(void *found, uint64_t address, uint64_t value)
{
    g_assert_cmpuint(value, ==, memory_decode((const uint8_t *)address, 8));
    g_array_append_val(found, address);
}

static uint64_t random_below(GRand *random, unsigned bits)
{
    return ((uint64_t)g_rand_int(random) << 32 | g_rand_int(random)) >> (64 - bits);
}

/* Values lie at and around both ends of the range, at any alignment. */
static void plant(GRand *random, uint8_t *bytes, const WordSink *sink)
{
    memset(bytes, 0, SIZE);
    for (int i = 0; i < 4000; i++) {
        const uint64_t values[] = { sink->low - 1,
                                    sink->low,
                                    sink->high - 1,
                                    sink->high,
                                    sink->low + random_below(random, 64) % (sink->high - sink->low),
                                    random_below(random, 64) };

        memcpy(bytes + g_rand_int_range(random, 0, SIZE - 8) / (i % 2 ? 1 : 8) * (i % 2 ? 1 : 8),
               &values[g_rand_int_range(random, 0, G_N_ELEMENTS(values))], 8);
    }
}

static void test_search_finds_what_a_plain_loop_does(void)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(1);
    uint8_t *bytes = mmap(NULL, SIZE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    const int fd = procfs_open_memory(getpid());
    Shared shared = { 0 };

    for (unsigned round = 0; round < 120; round++) {
        g_autoptr(GArray) found = g_array_new(false, false, sizeof(uint64_t));
        g_autoptr(MemoryReader) memory =
            memory_new(&(MemorySource){ getpid(), getpid(), fd, 8, NULL, &shared });
        const uint64_t low = 1 + random_below(random, (unsigned)g_rand_int_range(random, 4, 64));
        const uint64_t high =
            low + 1 + random_below(random, (unsigned)g_rand_int_range(random, 1, 63));
        const WordSink sink = { low, high, add_address, found, round % 2 };
        const uint64_t start = (uint64_t)bytes + random_below(random, 7);
        const uint64_t end = (uint64_t)bytes + SIZE - random_below(random, 7);
        guint count = 0;

        plant(random, bytes, &sink);
        memory_search(memory, start, end, &sink);
        for (uint64_t at = start; at + 8 <= end; at++) {
            if ((sink.takes_unaligned || at % 8 == 0) &&
                memory_decode((const uint8_t *)at, 8) - low < high - low) {
                g_assert_cmpuint(count, <, found->len);
                g_assert_cmpuint(g_array_index(found, uint64_t, count++), ==, at);
            }
        }
        g_assert_cmpuint(count, ==, found->len);
        g_assert_cmpuint(count, >, 100);
    }
    close(fd);
    munmap(bytes, SIZE);
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/memory_search/model", test_search_finds_what_a_plain_loop_does);
    return g_test_run();
}
