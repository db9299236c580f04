#include <fcntl.h>
#include <glib/gstdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "arch/prologue.h"
#include "images.h"
#include "recorder/jit/formats.h"
#include "recorder/jit/jit.h"
#include "recorder/jit/short_name.h"

/* This process plays the host. */
typedef struct {
    Stacks *stacks;
    Jit *jit;
    int memory;
    char *map_path;
} Fixture;

static void set_up(Fixture *fixture, const void *unused G_GNUC_UNUSED)
{
    fixture->stacks = stacks_new(NULL);
    fixture->memory = procfs_open_memory(getpid());
    fixture->map_path = g_strdup_printf("/tmp/perf-%d.map", getpid());
    fixture->jit =
        jit_new(&(JitProcess){ getpid(), fixture->memory, arch_native(), clock_now(), true },
                fixture->stacks);
    g_unlink(fixture->map_path);
}

static void tear_down(Fixture *fixture, const void *unused G_GNUC_UNUSED)
{
    g_unlink(fixture->map_path);
    g_free(fixture->map_path);
    jit_free(fixture->jit);
    stacks_free(fixture->stacks);
    close(fixture->memory);
}

static void append(const char *path, const void *bytes, size_t size)
{
    const int fd = open(path, O_WRONLY | O_CREAT | O_APPEND, 0600);

    g_assert_cmpint(write(fd, bytes, size), ==, (ssize_t)size);
    close(fd);
}

static void append_to_map(const Fixture *fixture, const char *text)
{
    append(fixture->map_path, text, strlen(text));
}

static const char *name_then(const Fixture *fixture, uint64_t address, Timestamp time)
{
    return stacks_get_frame(fixture->stacks, jit_frame(fixture->jit, address, time))->name;
}

static const char *name_now(const Fixture *fixture, uint64_t address)
{
    return name_then(fixture, address, clock_now());
}

static void test_bad_lines_lose_only_themselves(Fixture *fixture, const void *unused G_GNUC_UNUSED)
{
    g_autofree char *endless = g_strnfill(3 * (size_t)FORMAT_PIECE_BYTES, 'a');

    append_to_map(fixture, "\xef\xbb\xbf"
                           "100 10 first\r\n\n"
                           "nonsense\n200 zz bad\n200 10\n200 0 empty\n-200 10 negative\n"
                           "fffffffffffffff0 20 wraps\n200 10 ");
    append_to_map(fixture, endless);
    append_to_map(fixture, "\n  0x300\t0x10  with spaces \n400 10 par");
    g_assert_cmpstr(name_now(fixture, 0x10f), ==, "first");
    g_assert_null(name_now(fixture, 0x110));
    g_assert_null(name_now(fixture, 0x200));
    g_assert_cmpstr(name_now(fixture, 0x300), ==, "with spaces");

    const FrameId waiting = jit_frame(fixture->jit, 0x400, clock_now());

    g_assert_null(stacks_get_frame(fixture->stacks, waiting)->name);
    append_to_map(fixture, "tial");
    g_assert_cmpuint(jit_finish(fixture->jit), ==, 2);
    g_assert_cmpstr(stacks_get_frame(fixture->stacks, waiting)->name, ==, "partial");
}

static void test_map_that_is_written_anew(Fixture *fixture, const void *unused G_GNUC_UNUSED)
{
    append_to_map(fixture, "100 10 old\n");
    g_assert_cmpstr(name_now(fixture, 0x100), ==, "old");
    g_assert_false(jit_poll(fixture->jit));
    g_assert_cmpint(truncate(fixture->map_path, 0), ==, 0);
    append_to_map(fixture, "100 10 new and longer\n");
    g_assert_true(jit_poll(fixture->jit));
    g_assert_cmpstr(name_now(fixture, 0x100), ==, "new and longer");
}

static void test_stale_map_is_ignored(Fixture *fixture, const void *unused G_GNUC_UNUSED)
{
    const struct timespec yesterday = { .tv_sec = time(NULL) - 86400 };

    append_to_map(fixture, "100 10 stale\n");
    utimensat(AT_FDCWD, fixture->map_path, (struct timespec[]){ yesterday, yesterday }, 0);
    g_assert_null(name_now(fixture, 0x100));
}

static void test_linked_map_is_ignored(Fixture *fixture, const void *unused G_GNUC_UNUSED)
{
    g_autofree char *target = g_canonicalize_filename("target", NULL);

    g_assert_true(g_file_set_contents(target, "100 10 linked\n", -1, NULL));
    g_assert_cmpint(symlink(target, fixture->map_path), ==, 0);
    g_assert_null(name_now(fixture, 0x100));
}

static void test_foreign_map_is_ignored(Fixture *fixture, const void *unused G_GNUC_UNUSED)
{
    append_to_map(fixture, "100 10 foreign\n");
    if (chown(fixture->map_path, geteuid() + 1, getegid()) == 0)
        g_assert_null(name_now(fixture, 0x100));
    else
        g_test_skip("only root can make another user's file");
}

static void append_record(const char *path, uint32_t kind, Timestamp time, const uint64_t *fields,
                          size_t field_count, const char *name, size_t code_size)
{
    const size_t name_size = name ? strlen(name) + 1 : 0;
    const uint32_t header[] = { kind, (uint32_t)(16 + 8 * field_count + name_size + code_size) };
    g_autofree char *code = g_malloc0(code_size + 1);

    append(path, header, sizeof header);
    append(path, &time, sizeof time);
    append(path, fields, 8 * field_count);
    append(path, name ? name : "", name_size);
    append(path, code, code_size);
}

static void test_jitdump_names_follow_time(Fixture *fixture, const void *unused G_GNUC_UNUSED)
{
    enum { LOAD, MOVE, DEBUG_INFO, LARGE = 200000 };
    const uint32_t header[10] = { 0x4a695444, 1, sizeof header };
    g_autofree char *path = g_canonicalize_filename("jit-1.dump", NULL);

    append(path, header, sizeof header);
    append_record(path, LOAD, 10, (uint64_t[]){ 0, 0, 0x1000, LARGE, 0 }, 5, "large", LARGE);
    append_record(path, DEBUG_INFO, 15, (uint64_t[]){ 0 }, 1, NULL, 3);
    append_record(path, LOAD, 15, (uint64_t[]){ 0, 0, 0x1000, 16, 0 }, 5, NULL, 0);
    append_record(path, LOAD, 20, (uint64_t[]){ 0, 0, 0x2000, 16, 0 }, 5, "inner", 16);
    append_record(path, LOAD, 30, (uint64_t[]){ 0, 0, 0x2008, 16, 0 }, 5, "later", 16);
    append_record(path, MOVE, 40, (uint64_t[]){ 0, 0, 0x2008, 0x100, 16, 0 }, 6, NULL, 0);
    jit_note_mapping(fixture->jit, &(Mapping){ .path = path });

    g_assert_cmpstr(name_then(fixture, 0x2008, 19), ==, "large");
    g_assert_cmpstr(name_then(fixture, 0x2008, 29), ==, "inner");
    g_assert_cmpstr(name_then(fixture, 0x2008, 30), ==, "later");
    g_assert_cmpstr(name_now(fixture, 0x1000), ==, "large");
    g_assert_cmpstr(name_now(fixture, 0x2007), ==, "inner");
    g_assert_cmpstr(name_now(fixture, 0x2018), ==, "large");
    g_assert_cmpstr(name_now(fixture, 0x10f), ==, "later");
}

typedef struct Entry {
    struct Entry *next, *previous;
    char *file;
    uint64_t size;
} Entry;

static struct {
    uint32_t version, action;
    Entry *relevant, *first;
} volatile descriptor __asm__("__jit_debug_descriptor") __attribute__((used));

/* An object as MCJIT registers it: its sections have addresses, and nothing is relocated. */
static void load_object(Entry *entry, const char *name)
{
    g_autofree char *script = g_strdup_printf(
        "gcc -c -Dat_entry=%s \"$SOURCES/rules.S\" -o rules.o; objcopy --change-section-address "
        ".text=0x50000 --change-section-address .eh_frame=0x60000 rules.o",
        name);
    g_autofree char *bytes = NULL;
    size_t size = 0;

    g_assert_true(build(script) && g_file_get_contents("rules.o", &bytes, &size, NULL));
    memcpy(entry->file, bytes, size);
    entry->size = size;
}

static void test_registered_objects(Fixture *fixture, const void *unused G_GNUC_UNUSED)
{
    static char file[16384];
    g_autoptr(Image) image = open_image("/proc/self/exe");
    Module *plugin = stacks_add_module(fixture->stacks, "plugin.so", image, MODULE_PLUGIN, NULL);
    Entry entry = { .file = file };

    jit_note_load(fixture->jit, plugin,
                  (uintptr_t)&descriptor - address_of(image, "__jit_debug_descriptor"));
    load_object(&entry, "first");
    descriptor.first = entry.next = &entry; /* a loop, as freed memory could hold */

    const FrameId frame = jit_frame(fixture->jit, 0x50000, clock_now());

    g_assert_cmpstr(stacks_get_frame(fixture->stacks, frame)->name, ==, "first");
    g_assert_true(stacks_get_frame(fixture->stacks, frame)->module->plugin == plugin);
    g_assert_cmpint(jit_rule(fixture->jit, 0x50001, false).rule.offset, ==, 40);

    load_object(&entry, "other");
    g_assert_cmpstr(name_now(fixture, 0x50000), ==, "other");

    /* The first look finds it gone, but cannot tell since when. */
    descriptor.first = NULL;
    g_assert_cmpstr(name_now(fixture, 0x50000), ==, "other");
    g_assert_null(name_now(fixture, 0x50000));
}

static void test_prologues(void)
{
    /* push %rbp; push %r15; sub $0x40,%rsp; lea 0x48(%rsp),%rbp; xor %eax,%eax */
    static const uint8_t framed[] = "\x55\x41\x57\x48\x83\xec\x40\x48\x8d\x6c\x24\x48\x31\xc0";
    /* sub $8,%rsp; call *%rcx; add $8,%rsp; ret */
    static const uint8_t frameless[] = "\x48\x83\xec\x08\xff\xd1\x48\x83\xc4\x08\xc3";

    g_assert_cmpint(prologue_rule(arch_native(), framed, sizeof framed, 0).offset, ==, 8);
    g_assert_cmpint(prologue_rule(arch_native(), framed, sizeof framed, 3).offset, ==, 24);
    g_assert_cmpint(prologue_rule(arch_native(), framed, sizeof framed, 7).offset, ==, 88);
    g_assert_cmpint(prologue_rule(arch_native(), framed, sizeof framed, 12).kind, ==, RULE_UNKNOWN);
    g_assert_cmpint(prologue_frame_size(arch_native(), framed, sizeof framed), ==, 0x48);
    g_assert_cmpint(prologue_rule(arch_native(), frameless, sizeof frameless, 5).offset, ==, 16);
    g_assert_cmpint(prologue_rule(arch_native(), frameless, sizeof frameless, 10).offset, ==, 8);
    g_assert_cmpint(next_instruction_rule(arch_native(), frameless + 10, 1).offset, ==, 8);
    /* cmpb $0,0(%rip); jne; push %rbp; test %eax,%eax; mov %rsp,%rbp; pop %rbp */
    static const uint8_t late[] = { 0x80, 0x3d, 0,    0,    0,    0,    0,    0x75,
                                    0x2b, 0x55, 0x85, 0xc0, 0x48, 0x89, 0xe5, 0x5d };
    g_assert_cmpint(next_instruction_rule(arch_native(), late, sizeof late).offset, ==, 8);
    g_assert_cmpint(next_instruction_rule(arch_native(), late + 10, 6).offset, ==, 16);
    g_assert_cmpint(next_instruction_rule(arch_native(), late + 15, 1).kind, ==, RULE_UNKNOWN);
    g_assert_cmpint(next_instruction_rule(arch_native(), frameless, 4).kind, ==, RULE_UNKNOWN);
}

static void test_short_names(void)
{
    static const char *const names[][2] = {
        { "uint32 [mixed] Program::Hot(uint32)[OptimizedTier1OSR]", "Program.Hot" },
        { "instance class [Lib]N.Box`1<!0> [Lib] "
          "N.List`1+Walker[System.__Canon]::Get(!0[])[PreJIT]",
          "N.List.Walker.Get" },
        { "instance void [App] Program+<>c::<Main>b__0_0()[QuickJitted]",
          "Program.<>c.<Main>b__0_0" },
        { "Demo.List`1<int>:Add (int)", "Demo.List.Add" },
        { "Demo.Map`2<string, int>/Walker:Next ()", "Demo.Map.Walker.Next" },
        { "(wrapper managed-to-native) Demo.Type:run (int)", "Demo.Type.run (wrapper)" },
        { "void demo.Type$Inner.main(java.lang.String[], int)", "demo.Type$Inner.main" },
        { "JS:*run /srv/my app/index.js:3:14", "run" },
        { "LazyCompile:~get size node:internal/map:3:14", "get size" },
        { "JS:o+run /srv/app/index.js:3:14", "run" },
        { "JS:open /srv/app/index.js:3:14", "open" },
        { "JS:^ /srv/app/index.js:3:14", "(anonymous) index.js:3" },
        { "Builtin:ArrayForEach", "Builtin:ArrayForEach" },
        { "py::Type.run:/srv/app/codec.py", "codec.Type.run" },
        { "py::run:/srv/app/__init__.py", "app.run" },
        { "_ZN4demo3runEi", "demo::run(int)" },
        { "bad \xff byte", "bad \xef\xbf\xbd byte" },
    };

    for (size_t i = 0; i < G_N_ELEMENTS(names); i++) {
        g_autofree char *name = short_name(names[i][0]);

        g_assert_cmpstr(name, ==, names[i][1]);
    }
}

#define ADD(name) g_test_add("/jit/" #name, Fixture, NULL, set_up, test_##name, tear_down)

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    ADD(bad_lines_lose_only_themselves);
    ADD(map_that_is_written_anew);
    ADD(stale_map_is_ignored);
    ADD(linked_map_is_ignored);
    ADD(foreign_map_is_ignored);
    ADD(jitdump_names_follow_time);
    ADD(registered_objects);
    g_test_add_func("/jit/prologues", test_prologues);
    g_test_add_func("/jit/short_names", test_short_names);
    return run_tests_in_scratch_folder();
}
