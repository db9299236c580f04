#include <glib.h>

#include "recorder/accounting/heap/blocks.h"

static void count_block(Block *block, void *count)
{
    (void)block;
    ++*(guint *)count;
}

static void test_table_agrees_with_glibs(void)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(1);
    g_autoptr(GHashTable) model = g_hash_table_new(NULL, NULL);
    BlockTable table = { 0 };

    for (uint32_t step = 1; step < 600000; step++) {
        const uint64_t address =
            0x7f0000000000 + 16 * (uint64_t)g_rand_int_range(random, 0, 150000);
        const uint32_t expected = GPOINTER_TO_UINT(g_hash_table_lookup(model, (void *)address));
        Block block = { 0 };

        if (g_rand_int_range(random, 0, 3)) {
            Block *entry = block_table_claim(&table, address);

            g_assert_cmpuint(entry->site, ==, expected);
            *entry = (Block){ .address = address, .site = step };
            g_hash_table_insert(model, (void *)address, GUINT_TO_POINTER(step));
        } else {
            g_assert_true(block_table_take(&table, address, &block) == (expected != 0));
            g_assert_cmpuint(block.site, ==, expected);
            g_hash_table_remove(model, (void *)address);
        }
    }

    guint count = 0;
    block_table_foreach(&table, count_block, &count);
    g_assert_cmpuint(count, ==, g_hash_table_size(model));
    block_table_clear(&table);
}

static void test_block_takes_48_bytes_at_most(void)
{
    BlockTable table = { 0 };

    for (uint64_t count = 1; count <= 2000000; count++) {
        block_table_claim(&table, 112 * count)->address = 112 * count;
        g_assert_cmpuint(table.capacity * sizeof(Block), <=, MAX(16 << 20, 48 * count));
    }
    block_table_clear(&table);
}

static void test_heap_that_moves_on_leaves_no_room_behind(void)
{
    BlockTable table = { 0 };
    Block block;

    for (uint64_t start = BLOCK_REGION; start < 300 * (uint64_t)BLOCK_REGION;
         start += BLOCK_REGION) {
        for (uint64_t address = start; address < start + BLOCK_REGION; address += 32)
            block_table_claim(&table, address)->address = address;
        for (uint64_t address = start + 32; address < start + BLOCK_REGION; address += 32)
            g_assert_true(block_table_take(&table, address, &block));
        g_assert_cmpuint(table.capacity * sizeof(Block), <=, 16 << 20);
    }
    g_assert_nonnull(block_table_find(&table, BLOCK_REGION));
    block_table_clear(&table);
}

static bool keep_odd_sites(Block *block, void *seen)
{
    g_hash_table_add(seen, GUINT_TO_POINTER(block->site));
    return block->site % 2;
}

static void test_sifting_shows_every_new_and_every_kept_block(void)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(2);
    g_autoptr(GHashTable) seen = g_hash_table_new(NULL, NULL);
    BlockTable table = { 0 };

    for (uint32_t site = 1; site < 600; site++) {
        const uint64_t address = (uint64_t)g_rand_int_range(random, 1, 900) * BLOCK_REGION + site;

        *block_table_claim(&table, address) = (Block){ .address = address, .site = site };
        g_hash_table_remove_all(seen);
        block_table_sift(&table, keep_odd_sites, seen);
        g_assert_true(g_hash_table_contains(seen, GUINT_TO_POINTER(site)));
        for (uint32_t kept = 1; kept < site; kept += 2)
            g_assert_true(g_hash_table_contains(seen, GUINT_TO_POINTER(kept)));
    }
    g_assert_cmpuint(g_hash_table_size(seen), <, 500);
    block_table_clear(&table);
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/blocks/model", test_table_agrees_with_glibs);
    g_test_add_func("/blocks/memory", test_block_takes_48_bytes_at_most);
    g_test_add_func("/blocks/moving_heap", test_heap_that_moves_on_leaves_no_room_behind);
    g_test_add_func("/blocks/sift", test_sifting_shows_every_new_and_every_kept_block);
    return g_test_run();
}
