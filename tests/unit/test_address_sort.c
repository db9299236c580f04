#include <glib.h>
#include <stdbool.h>

#include "recorder/scan/spans.h"
#include "symbols/address_sort.h"

typedef struct {
    uint64_t address, serial, filler;
} Item;

/* GLib's sort is stable too. The mask leaves few bits or many, so some rounds are full of ties. */
static void test_order_is_that_of_a_comparison_sort(void)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(1);

    for (guint round = 0; round < 300; round++) {
        g_autoptr(GArray) items = g_array_new(false, false, sizeof(Item));
        uint64_t mask = 0;

        for (int bits = g_rand_int_range(random, 0, 80); bits > 0; bits--)
            mask |= UINT64_C(1) << g_rand_int_range(random, 0, 64);
        for (guint i = 0; i < round * 7; i++) {
            const uint64_t address = (uint64_t)g_rand_int(random) << 32 | g_rand_int(random);

            g_array_append_vals(items, &(Item){ address | ~mask, i, ~address }, 1);
        }

        g_autoptr(GArray) expected = g_array_copy(items);
        g_array_sort(expected, span_by_start);
        address_sort(items);
        g_assert_cmpmem(items->data, items->len * sizeof(Item), expected->data,
                        expected->len * sizeof(Item));
    }
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/address_sort/model", test_order_is_that_of_a_comparison_sort);
    return g_test_run();
}
