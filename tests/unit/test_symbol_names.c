#include <dlfcn.h>
#include <elf.h>
#include <link.h>

#include "images.h"
#include "symbols/names.h"

/* Without parameters, which only a mangled name has. */
static void append_level(const SourceLevel *level, void *text)
{
    g_autofree char *function = g_strdup(level->function ? level->function : "?");

    if (g_str_has_suffix(function, "()"))
        function[strlen(function) - 2] = '\0';
    g_string_append(text, function);
    if (level->file)
        g_string_append_printf(text, " %s:%u", basename(level->file), level->line);
    g_string_append_c(text, '\n');
}

static char *describe(Image *image, uint64_t address)
{
    GString *text = g_string_new("");

    image_describe(image, address, append_level, text);
    return g_string_free(text, FALSE);
}

static void assert_described(Image *image, uint64_t address, const char *expected)
{
    g_autofree char *found = describe(image, address);

    g_assert_cmpstr(found, ==, expected);
}

static void test_inlined_calls_match_the_programs_own(const void *script)
{
    if (!build(script))
        return;

    g_autofree char *output = run_script("./inlined");
    g_autoptr(Image) image = open_image("inlined");
    char *levels;
    const uint64_t address = image_facts(image)->start + strtoull(output, &levels, 16);

    assert_described(image, address, levels + 1);
}

static void test_debug_file_of_another_build_is_refused(const void *script)
{
    g_assert_true(build(script));

    g_autofree char *output = run_script("./inlined");
    g_autoptr(Image) image = open_image("inlined");

    assert_described(image, strtoull(output, NULL, 16), "");
}

#define LIBRARY                                                                            \
    " -O1 -shared -fPIC \"$SOURCES/library.c\" -o library.so -Wl,-soname,libname.so.1,-z," \
    "nodelete,--build-id=0xc0ffee42"

static void assert_library_facts(Image *image)
{
    const ImageFacts *facts = image_facts(image);

    g_assert_cmpstr(facts->build_id, ==, "c0ffee42");
    g_assert_cmpstr(facts->soname, ==, "libname.so.1");
    g_assert_cmpstr(facts->needed[0], ==, "libc.so.6");
    g_assert_null(facts->needed[1]);
    g_assert_null(facts->interpreter);
    g_assert_true(facts->nodelete);
    g_assert_true(image_imports(image, "puts"));
    g_assert_false(image_imports(image, "public_name"));
    assert_described(image, address_of(image, "_private_name") + 1, "public_name\n");
    g_assert_cmpint(image_rule(image, address_of(image, "public_name")).rule.kind, ==, RULE_SP);
}

static void test_library(const void *script)
{
    if (!build(script))
        return;

    g_autoptr(Image) image = open_image("library.so");
    g_autofree char *stub = run_script("objdump -d library.so | grep '<puts@plt>:'");
    ImageSymbol symbol;

    assert_library_facts(image);
    assert_described(image, address_of(image, "local_function"), "local_function\n");
    assert_described(image, address_of(image, "original.constprop.0.cold"), "original\n");
    assert_described(image, strtoull(stub, NULL, 16) + 1, "puts@plt\n");
    g_assert_true(image_symbol_at(image, address_of(image, "counters") + 399, &symbol));
    g_assert_true(g_str_equal(symbol.name, "counters") && symbol.is_exported &&
                  !symbol.is_function);
    g_assert_false(image_symbol_at(image, symbol.address + 400, &symbol));
}

static void test_stripped_function_gets_no_neighbours_name(void)
{
    g_assert_true(build("gcc" LIBRARY "; strip library.so -o stripped.so"));

    g_autoptr(Image) whole = open_image("library.so");
    g_autoptr(Image) stripped = open_image("stripped.so");

    assert_described(stripped, address_of(whole, "local_function"), "");
}

#define LABELS " \"$SOURCES/labels.s\"" LIBRARY

static void test_symbols_without_a_size(const void *script)
{
    static const char *const names[] = { "typed", "untyped", "frame_dummy", "_init", "_fini" };

    if (!build(script))
        return;

    g_autoptr(Image) image = open_image("library.so");

    for (size_t i = 0; i < G_N_ELEMENTS(names); i++) {
        g_autofree char *expected = g_strconcat(names[i], "\n", NULL);

        assert_described(image, address_of(image, names[i]), expected);
        assert_described(image, address_of(image, names[i]) + 4, expected);
    }
    assert_described(image, address_of(image, "inner_label"), "sized\n");
    assert_described(image, address_of(image, "sized") + 16, "");
    assert_described(image, address_of(image, "before_nameless") + 16, "");
}

static void test_symbol_without_a_size_names_no_stripped_neighbour(const void *script)
{
    g_assert_true(build(script));

    g_autoptr(Image) whole = open_image("library.so");
    g_autoptr(Image) stripped = open_image("stripped.so");

    assert_described(stripped, address_of(whole, "untyped"), "");
}

static void test_stripped_function_keeps_its_start(const void *script)
{
    if (!build(script))
        return;

    g_autoptr(Image) whole = open_image("library.so");
    g_autoptr(Image) stripped = open_image("stripped.so");
    ImageSymbol symbol;
    uint64_t start;

    g_assert_true(image_find_symbol(whole, "local_function", &symbol));
    for (uint64_t offset = 0; offset < symbol.size; offset++) {
        g_assert_true(image_function_start(stripped, symbol.address + offset, &start));
        g_assert_cmphex(start, ==, symbol.address);
    }
    g_assert_false(image_function_start(stripped, 0, &start));
    g_assert_false(image_function_start(stripped, address_of(whole, "counters"), &start));
}

static void test_copy_of_a_loaded_library(const void *script)
{
    g_assert_true(build(script));

    g_autoptr(Image) file = open_image("library.so");
    const ImageFacts *facts = image_facts(file);
    char *copy = g_malloc0(facts->end);
    size_t size = 0;
    Dl_info loaded;

    g_assert_true(dladdr(dlsym(dlopen("./library.so", RTLD_NOW), "counters"), &loaded));
    for (unsigned i = 0; i < facts->segment_count; i++) {
        const ImageSegment *segment = &facts->segments[i];

        memcpy(copy + segment->file_offset, (char *)loaded.dli_fbase + segment->address,
               segment->file_size);
        size = segment->file_offset + segment->file_size;
    }

    g_autoptr(GBytes) bytes = g_bytes_new_take(copy, size);
    g_autoptr(Image) image = image_new_from_bytes(bytes, NULL);

    assert_library_facts(image);
}

static void test_libc_functions_have_their_public_names(void)
{
    static const char *const names[] = { "malloc", "free", "calloc", "read", "fopen", "puts" };
    struct link_map *libc;

    g_assert_cmpint(dlinfo(dlopen("libc.so.6", RTLD_NOW), RTLD_DI_LINKMAP, &libc), ==, 0);

    g_autoptr(Image) image = open_image(libc->l_name);
    ImageSymbol symbol;

    for (size_t i = 0; i < G_N_ELEMENTS(names); i++) {
        g_assert_true(image_symbol_at(image, address_of(image, names[i]) + 1, &symbol));
        g_assert_cmpstr(symbol.name, ==, names[i]);
    }
}

static void test_small_file_keeps_its_names_when_overwritten(const void *path)
{
    g_assert_true(build("gcc" LIBRARY));

    const int fd = open("library.so", O_RDONLY);
    g_autoptr(Image) image = image_open(fd, &(ImageOrigin){ .path = path }, NULL);

    close(fd);
    g_free(run_script("cat /bin/sh >library.so"));
    assert_library_facts(image);
}

static void test_mapped_file_that_changes_gives_no_wrong_answer(const void *change)
{
    g_assert_true(build("gcc -g" LIBRARY "; truncate -s 100M library.so"));

    g_autoptr(Image) image = open_image("library.so");
    const uint64_t address = address_of(image, "public_name");

    g_free(run_script(change));

    g_autofree char *found = describe(image, address);

    g_assert_true(g_str_equal(found, "") || g_str_equal(found, "public_name\n"));
    g_assert_cmpint(image_rule(image, address).rule.kind, ==, RULE_UNKNOWN);
    g_assert_cmpstr(image_facts(image)->soname, ==, "libname.so.1");
}

static void test_damaged_files_are_survived(const void *script)
{
    g_autofree char *original = NULL;
    size_t size;
    unsigned refused = 0, named = 0;

    g_assert_true(build(script));
    g_assert_true(g_file_get_contents("library.so", &original, &size, NULL));

    g_autoptr(Image) intact = open_image("library.so");
    const uint64_t address = address_of(intact, "public_name");

    for (unsigned round = 0; round < 2000; round++) {
        char *copy = g_memdup2(original, size);
        g_autoptr(GBytes) bytes = g_bytes_new_take(copy, round < 100 ? size * round / 100 : size);
        g_autoptr(GError) error = NULL;

        for (unsigned i = 0; i < 30; i++)
            copy[g_test_rand_int_range(0, (int)size)] = (char)g_test_rand_int();

        g_autoptr(Image) image = image_new_from_bytes(bytes, &error);

        g_assert_true(!image != !error);
        refused += !image;
        for (uint64_t place = address - MIN(address, 256); image && place < address + 64;
             place += 16) {
            g_autofree char *text = describe(image, place);

            g_assert_cmpint(image_rule(image, place).rule.kind, <=, RULE_STUCK);
            uint64_t start = place;

            image_function_start(image, place, &start);
            g_assert_cmphex(start, <=, place);
            named += g_str_has_prefix(text, "public_name");
        }
    }
    g_assert_cmpuint(refused, >, 0);
    g_assert_cmpuint(named, >, 0);
}

static void test_demangling(void)
{
    static const char *const names[][2] = {
        { "f", "f" },
        { "_Znonsense", "_Znonsense" },
        { "_ZN5codec6decodeEPKci", "codec::decode(char const*, int)" },
        { "_Z3maxIiET_S0_S0_.isra.0", "max<int>(int, int)" },
        { "_ZN4core3fmt5write17h0123456789abcdefE", "core::fmt::write" },
        { "_ZN4core3fmt5write17h0123456789abcdefE.llvm.123", "core::fmt::write" },
        { "_RNvNtCs1234_7mycrate3foo3bar", "mycrate::foo::bar" },
        { "parse.part.0.cold", "parse" },
        { "main.partition", "main.partition" },
        { "mime.part", "mime.part" },
    };

    for (size_t i = 0; i < G_N_ELEMENTS(names); i++) {
        g_autofree char *name = name_of_function(names[i][0]);

        g_assert_cmpstr(name, ==, names[i][1]);
    }
}

#define INLINED " -O2 -g \"$SOURCES/inlined.cpp\" -o inlined"
#define SPLIT_OFF "; objcopy --only-keep-debug inlined inlined.debug; strip inlined"
#define LINK "; objcopy --add-gnu-debuglink inlined.debug inlined"
#define SWAP "; g++ -O1 -g \"$SOURCES/inlined.cpp\" -o inlined.debug"

static const char *const inlined_builds[][2] = {
    { "/names/inlined/gcc", "g++" INLINED },
    { "/names/inlined/i386", "g++ -m32" INLINED },
    { "/names/inlined/fixed_address", "g++ -no-pie" INLINED },
    { "/names/inlined/dwarf4", "g++ -gdwarf-4" INLINED },
    { "/names/inlined/lto", "g++ -flto" INLINED },
    { "/names/inlined/compressed", "g++ -gz" INLINED },
    { "/names/inlined/split_dwarf", "g++ -gsplit-dwarf" INLINED },
    { "/names/inlined/clang", "clang++" INLINED },
    { "/names/inlined/clang_split_dwarf",
      "clang++ -gsplit-dwarf -c" INLINED ".o; clang++ inlined.o "
      "-o inlined" },
    { "/names/inlined/debuglink",
      "g++" INLINED SPLIT_OFF LINK "; mkdir .debug; mv *.debug .debug" },
    { "/names/inlined/checksum", "g++ -Wl,--build-id=none" INLINED SPLIT_OFF LINK },
    { "/names/inlined/build_id",
      "g++ -Wl,--build-id=0xc0ffee42" INLINED SPLIT_OFF
      "; mkdir -p symbols/.build-id/c0; mv inlined.debug symbols/.build-id/c0/ffee42.debug" },
    { "/names/inlined/dwz", "g++" INLINED "; cp inlined twin; dwz -m shared.debug inlined twin" },
};

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    for (size_t i = 0; i < G_N_ELEMENTS(inlined_builds); i++)
        g_test_add_data_func(inlined_builds[i][0], inlined_builds[i][1],
                             test_inlined_calls_match_the_programs_own);
    g_test_add_data_func("/names/wrong_debug_file/build_id", "g++ -pie" INLINED SPLIT_OFF LINK SWAP,
                         test_debug_file_of_another_build_is_refused);
    g_test_add_data_func("/names/wrong_debug_file/checksum",
                         "g++ -pie -Wl,--build-id=none" INLINED SPLIT_OFF LINK SWAP,
                         test_debug_file_of_another_build_is_refused);
    g_test_add_data_func("/names/library/64", "gcc" LIBRARY, test_library);
    g_test_add_data_func("/names/library/32", "gcc -m32" LIBRARY, test_library);
    g_test_add_data_func("/names/library/ibt", "gcc -fcf-protection -Wl,-z,ibtplt" LIBRARY,
                         test_library);
    g_test_add_func("/names/stripped", test_stripped_function_gets_no_neighbours_name);
    g_test_add_data_func("/names/no_size/64", "gcc" LABELS, test_symbols_without_a_size);
    g_test_add_data_func("/names/no_size/32", "gcc -m32" LABELS, test_symbols_without_a_size);
    g_test_add_data_func("/names/no_size/stripped",
                         "gcc" LABELS "; strip library.so -o stripped.so",
                         test_symbol_without_a_size_names_no_stripped_neighbour);
    g_test_add_data_func("/names/no_size/no_locals",
                         "gcc" LABELS "; strip -x library.so -o stripped.so",
                         test_symbol_without_a_size_names_no_stripped_neighbour);
    g_test_add_data_func("/names/from_memory/gnu_hash", "gcc -Wl,--hash-style=gnu" LIBRARY,
                         test_copy_of_a_loaded_library);
    g_test_add_data_func("/names/from_memory/sysv_hash", "gcc -Wl,--hash-style=sysv" LIBRARY,
                         test_copy_of_a_loaded_library);
    g_test_add_data_func("/names/start/64", "gcc" LIBRARY "; strip library.so -o stripped.so",
                         test_stripped_function_keeps_its_start);
    g_test_add_data_func("/names/start/32", "gcc -m32" LIBRARY "; strip library.so -o stripped.so",
                         test_stripped_function_keeps_its_start);
    g_test_add_func("/names/libc", test_libc_functions_have_their_public_names);
    g_test_add_data_func("/names/changed/copied/local", "/usr/local/lib/library.so",
                         test_small_file_keeps_its_names_when_overwritten);
    g_test_add_data_func("/names/changed/copied/source", "/usr/src/app/library.so",
                         test_small_file_keeps_its_names_when_overwritten);
    g_test_add_data_func("/names/changed/copied/libs", "/libs/library.so",
                         test_small_file_keeps_its_names_when_overwritten);
    g_test_add_data_func("/names/changed/emptied", ": >library.so",
                         test_mapped_file_that_changes_gives_no_wrong_answer);
    g_test_add_data_func("/names/changed/cut", "truncate -s 4096 library.so",
                         test_mapped_file_that_changes_gives_no_wrong_answer);
    g_test_add_data_func("/names/changed/overwritten", "cat /bin/sh >library.so",
                         test_mapped_file_that_changes_gives_no_wrong_answer);
    g_test_add_data_func("/names/damaged/library", "gcc -g" LIBRARY,
                         test_damaged_files_are_survived);
    g_test_add_data_func("/names/damaged/object", "gcc -g -c \"$SOURCES/library.c\" -o library.so",
                         test_damaged_files_are_survived);
    g_test_add_func("/names/demangling", test_demangling);
    return run_tests_in_scratch_folder();
}
