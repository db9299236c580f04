/* The PE reader, on programs/windows/frames.S. */
#include <elf.h>

#include "images.h"

#define FRAMES_DLL                                                                          \
    "printf 'EXPORTS\\nelsewhere = Other.there\\n' >frames.def; x86_64-w64-mingw32-gcc -s " \
    "-shared -nostdlib -Wl,-e0 \"$SOURCES/../windows/frames.S\" frames.def -o frames.dll"

enum { STACK = 0x100000, FRAME_POINTER = 0x200000, BASE = 0x300000 };

/* Each word holds its own address, so a result tells where it was read. */
static bool read_own_address(void *memory G_GNUC_UNUSED, UnwindWord address, UnwindWord *value)
{
    *value = address;
    return true;
}

typedef struct {
    const char *label;
    unsigned offset;
    UnwindWord pc, sp, fp, base; /* the caller's */
} Expected;

static const Expected callers[] = {
    { "leaf", 0, STACK, STACK + 8, FRAME_POINTER, BASE },
    { "homing", 0, STACK, STACK + 8, FRAME_POINTER, BASE },
    { "homing_prologue", 0, STACK + 8, STACK + 16, FRAME_POINTER, STACK },
    { "homing_body", 0, STACK + 0x1008, STACK + 0x1010, STACK + 0x1010, STACK + 0x1000 },
    { "homing_add", 0, STACK + 0x1008, STACK + 0x1010, STACK + 0x1010, STACK + 0x1000 },
    { "homing_pop", 0, STACK + 8, STACK + 16, FRAME_POINTER, STACK },
    { "homing_jump", 0, STACK, STACK + 8, FRAME_POINTER, BASE },
    { "framed_body", 0, FRAME_POINTER + 0x48, FRAME_POINTER + 0x50, FRAME_POINTER + 0x40,
      FRAME_POINTER - 0x10 },
    { "framed_pop", 0, STACK + 8, STACK + 16, STACK, BASE },
    { "trap_body", 0, STACK + 0x28, STACK + 0x40, FRAME_POINTER, BASE },
    { "split", 1, STACK + 8, STACK + 16, FRAME_POINTER, STACK },
    { "split", 2, STACK + 8, STACK + 16, FRAME_POINTER, STACK },
    { "split", 3, STACK + 16, STACK + 24, STACK, STACK + 8 },
    { "split", 20, STACK + 8, STACK + 16, FRAME_POINTER, STACK },
};

static void test_each_shape_of_frame_leads_to_its_caller(void)
{
    if (!build(FRAMES_DLL))
        return;

    g_autoptr(Image) image = open_image("frames.dll");
    for (const Expected *caller = callers; caller < callers + G_N_ELEMENTS(callers); caller++) {
        const uint64_t address = address_of(image, caller->label) + caller->offset;
        const UnwindRule epilogue = image_epilogue_rule(image, address);
        UnwindState state = { address, STACK, FRAME_POINTER, BASE, .interrupted = true };

        g_test_message("%s+%u", caller->label, caller->offset);
        g_assert_true(unwind_step(&state,
                                  epilogue.kind ? epilogue : image_rule(image, address).rule, 8,
                                  read_own_address, NULL));
        g_assert_cmphex(state.pc, ==, caller->pc);
        g_assert_cmphex(state.sp, ==, caller->sp);
        g_assert_cmphex(state.fp, ==, caller->fp);
        g_assert_cmphex(state.base, ==, caller->base);
    }

    const ImageRule other = image_rule(image, address_of(image, "r13_body"));
    g_assert_cmpint(other.base_register, ==, 13);
    g_assert_cmpint(other.rule.offset, ==, 16);
}

static void keep_name(const SourceLevel *level, void *name)
{
    *(char **)name = g_strdup(level->function);
}

static void test_an_export_names_all_of_its_function_and_no_more(void)
{
    if (!build(FRAMES_DLL))
        return;

    g_autoptr(Image) image = open_image("frames.dll");
    const uint64_t split = address_of(image, "split");
    g_autofree char *cold = NULL, *behind_thunk = NULL;
    ImageSymbol symbol;

    g_assert_true(image_find_symbol(image, "leaf", &symbol));
    g_assert_cmpuint(symbol.size, ==, 6);
    g_assert_cmpuint(image_function_size(image, split), ==, 4);
    g_assert_false(image_symbol_at(image, split + 4, &symbol));
    image_describe(image, split + 20, keep_name, &cold);
    g_assert_cmpstr(cold, ==, "split");
    image_describe(image, address_of(image, "thunk") + 5, keep_name, &behind_thunk);
    g_assert_cmpstr(behind_thunk, ==, "thunk");
}

static void test_a_forwarded_export_is_another_dlls(void)
{
    if (!build(FRAMES_DLL))
        return;

    g_autoptr(Image) image = open_image("frames.dll");
    ImageSymbol symbol;

    g_assert_false(image_find_symbol(image, "elsewhere", &symbol));
    g_assert_cmpstr(image_forwarder(image, "elsewhere"), ==, "Other.there");
    g_assert_null(image_forwarder(image, "leaf"));
    g_assert_true(g_strv_contains(image_facts(image)->needed, "other.dll"));
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    if (arch_native()->elf_machine == EM_X86_64) {
        g_test_add_func("/pe/frames", test_each_shape_of_frame_leads_to_its_caller);
        g_test_add_func("/pe/exports", test_an_export_names_all_of_its_function_and_no_more);
        g_test_add_func("/pe/forwarders", test_a_forwarded_export_is_another_dlls);
    }
    return run_tests_in_scratch_folder();
}
