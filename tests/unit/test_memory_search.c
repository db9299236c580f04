#include <glib.h>
#include <sys/mman.h>
#include <unistd.h>

#include "recorder/scan/whole_search.h"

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

/* Full stretches, which helper threads share, lie beside untouched ones. */
static void test_whole_search_passes_on_each_word_in_order(void)
{
    enum { LARGE = 200 << 20, MARK = 12345 };
    uint8_t *bytes = mmap(NULL, LARGE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    const Mapping mapping = { (uint64_t)bytes, (uint64_t)bytes + LARGE, .protection = PROT_READ,
                              .path = "" };
    g_autoptr(GArray) mappings =
        g_array_append_val(g_array_new(false, false, sizeof mapping), mapping);
    g_autoptr(GArray) planted = g_array_new(false, false, sizeof(uint64_t));
    g_autoptr(GArray) found = g_array_new(false, false, sizeof(uint64_t));
    const int fd = procfs_open_memory(getpid());
    Shared shared = { 0 };
    g_autoptr(MemoryReader) memory =
        memory_new(&(MemorySource){ getpid(), getpid(), fd, 8, mappings, &shared });

    /* The first and the last word of each 8 KiB. */
    for (size_t at = 0; at < LARGE; at += at % 8192 ? 8 : 8192 - 8) {
        if (at >= 70 << 20 && at < 150 << 20)
            continue;
        *(uint64_t *)(bytes + at) = MARK;
        g_array_append_vals(planted, &(uint64_t){ mapping.start + at }, 1);
    }
    memory_search_all(memory, &(WordSink){ MARK, MARK + 1, add_address, found });

    g_assert_cmpmem(found->data, found->len * sizeof(uint64_t), planted->data,
                    planted->len * sizeof(uint64_t));
    g_assert_cmpuint(memory_cost(memory), >=, 120 << 20);
    close(fd);
    munmap(bytes, LARGE);
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/memory_search/model", test_search_finds_what_a_plain_loop_does);
    g_test_add_func("/memory_search/whole", test_whole_search_passes_on_each_word_in_order);
    return g_test_run();
}
