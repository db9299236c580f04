#include <string.h>

#include "arch/tail_calls.h"

enum { CODE_BYTES = 20 << 20, SPACING = 1021, PLT_ENTRY = 16, SLOT = 0x40000000, BASE = 0x1234 };

static bool starts_anywhere(void *data G_GNUC_UNUSED, uint64_t address, uint64_t *start)
{
    *start = address;
    return true;
}

static void write_jump(uint8_t *code, uint64_t offset, const char *opcode, uint64_t target)
{
    const size_t size = strlen(opcode);
    const int32_t distance = (int32_t)(target - (BASE + offset + size + sizeof distance));

    memcpy(mempcpy(code + offset, opcode, size), &distance, sizeof distance);
}

/* Fills the code with jumps to both ends of a PLT, and returns their addresses. */
static GArray *plant(uint8_t *code, const TailCallSearch *search)
{
    const uint64_t entries[] = { search->plt_start, search->plt_end - PLT_ENTRY };
    GArray *planted = g_array_new(false, false, sizeof(uint64_t));

    for (size_t i = 0; i < G_N_ELEMENTS(entries); i++)
        write_jump(code, entries[i] - BASE, "\xff\x25", SLOT);
    for (uint64_t at = BASE; at + PLT_ENTRY < BASE + CODE_BYTES; at += SPACING) {
        if (at + PLT_ENTRY > search->plt_start && at < search->plt_end)
            continue;
        write_jump(code, at - BASE, planted->len % 3 ? "\xe9" : "\x0f\x85",
                   entries[planted->len % 2]);
        g_array_append_val(planted, at);
    }
    return planted;
}

/* The search passes over jumps by the high bytes of their distance, which change along the code. */
static void test_jumps_are_found_at_any_distance(void)
{
    const uint64_t plts[][2] = {
        { 0, 64 }, { 3 << 20, 200000 }, { CODE_BYTES - 4096, 4096 }, { 1 << 20, 17 << 20 }
    };
    g_autoptr(GHashTable) slots = g_hash_table_new(NULL, NULL);

    if (!g_str_has_prefix(arch_native()->name, "x86")) {
        g_test_skip("the code is for x86-64");
        return;
    }
    g_hash_table_add(slots, GUINT_TO_POINTER(SLOT));
    for (size_t i = 0; i < G_N_ELEMENTS(plts); i++) {
        g_autofree uint8_t *code = g_malloc0(CODE_BYTES);
        const TailCallSearch search = { code,
                                        BASE,
                                        CODE_BYTES,
                                        BASE + plts[i][0],
                                        BASE + plts[i][0] + plts[i][1],
                                        .slots = slots,
                                        .function_start = starts_anywhere };
        g_autoptr(GArray) planted = plant(code, &search);
        g_autoptr(GArray) found = g_array_new(false, false, sizeof(TailJump));

        arch_find_tail_calls(arch_native(), &search, found);
        g_assert_cmpuint(found->len, ==, planted->len);
        for (guint j = 0; j < found->len; j++)
            g_assert_cmphex(g_array_index(found, TailJump, j).address, ==,
                            g_array_index(planted, uint64_t, j));
    }
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/tail_call_search/distances", test_jumps_are_found_at_any_distance);
    return g_test_run();
}
