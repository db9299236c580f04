#include <signal.h>
#include <sys/mman.h>
#include <sys/ptrace.h>
#include <sys/user.h>
#include <sys/wait.h>

#include "images.h"
#include "recorder/os/procfs.h"

static bool is_same_rule(ImageRule one, ImageRule other)
{
    return memcmp(&one, &other, offsetof(ImageRule, before)) == 0;
}

static void test_each_form_of_rule(const void *script)
{
    if (!build(script))
        return;

    g_autoptr(Image) image = open_image("rules.so");
    const int word = (int)image_facts(image)->word_size;
    const struct {
        const char *place;
        ImageRule rule;
    } expected[] = {
        { "at_entry", { { word, 0, 0, RULE_SP }, -1 } },
        { "with_saved_registers", { { 5 * word, -2, -3, RULE_SP }, -1 } },
        { "on_fp", { { 2 * word, -2, -3, RULE_FP }, -1 } },
        { "on_bx", { { 4 * word, -2, -3, RULE_BASE }, -1 } },
        { "on_ax", { { word, -2, -3, RULE_SP }, 0 } },
        { "with_moved_stack", { { 5 * word, -2, -3, RULE_SP_DEREF }, -1 } },
        { "with_odd_expression", { { .kind = RULE_STUCK }, -1 } },
        { "with_realigned_stack", { { -word, 0, 0, RULE_FP_DEREF }, -1 } },
        { "after_restore", { { 5 * word, -2, -3, RULE_SP }, -1 } },
        { "with_return_in_register", { { 5 * word, 0, 0, RULE_STUCK }, -1, 1 } },
        { "at_root", { { .kind = RULE_OUTERMOST }, -1 } },
        { "without_tables", { { .kind = RULE_UNKNOWN }, -1 } },
    };

    for (size_t i = 0; i < G_N_ELEMENTS(expected); i++) {
        const ImageRule found = image_rule(image, address_of(image, expected[i].place));

        g_test_message("%s", expected[i].place);
        g_assert_true(is_same_rule(found, expected[i].rule));
    }
}

/* Agents use a rule for all of its span without asking again. */
static void test_rule_holds_throughout_its_span(const void *script)
{
    if (!build(script))
        return;

    g_autoptr(Image) image = open_image("spans.so");
    const uint64_t start = address_of(image, "qsort") / 4096 * 4096;
    unsigned long_spans = 0;

    for (uint64_t address = start; address < start + 100000; address++) {
        const ImageRule found = image_rule(image, address);
        const uint64_t others[] = { address - found.before, address - found.before / 2,
                                    address - !!found.before, address + !!found.after,
                                    address + found.after };

        for (size_t i = 0; i < G_N_ELEMENTS(others); i++)
            g_assert_true(is_same_rule(found, image_rule(image, others[i])));
        long_spans += found.before > 16 && found.after > 16;
    }
    g_assert_cmpuint(long_spans, >, 1000);
}

typedef struct {
    int memory;
    unsigned word_size;
    GArray *mappings;
    GHashTable *images; /* by path */
} Child;

static bool read_child(void *data, UnwindWord address, UnwindWord *value)
{
    const Child *child = data;

    *value = 0;
    return procfs_read_memory(child->memory, address, child->word_size, value) == child->word_size;
}

static Image *image_of(Child *child, const Mapping *mapping)
{
    if (!g_hash_table_contains(child->images, mapping->path)) {
        const size_t size = mapping->end - mapping->start;
        void *copy = g_malloc(size);
        g_autoptr(GBytes) bytes =
            g_bytes_new_take(copy, procfs_read_memory(child->memory, mapping->start, size, copy));

        g_hash_table_insert(child->images, (char *)mapping->path,
                            mapping->inode ? open_image(mapping->path)
                                           : image_new_from_bytes(bytes, NULL));
    }
    return g_hash_table_lookup(child->images, mapping->path);
}

/* In these files, code has the same address as it has offset. */
static Image *find_code(Child *child, uint64_t *address)
{
    for (unsigned i = 0; i < child->mappings->len; i++) {
        const Mapping *mapping = &g_array_index(child->mappings, Mapping, i);

        if (mapping->protection & PROT_EXEC && *address >= mapping->start &&
            *address < mapping->end) {
            *address += mapping->offset - mapping->start;
            return image_of(child, mapping);
        }
    }
    return NULL;
}

/* Returns a set of RuleKind: those on the way to main, or just RULE_STUCK, or none if lost. */
static unsigned walk_to_main(Child *child, const struct user_regs_struct *registers)
{
    UnwindState state = { registers->rip, registers->rsp, registers->rbp, registers->rbx,
                          .interrupted = true };
    unsigned kinds = 1U << RULE_UNKNOWN;
    ImageSymbol symbol;

    for (unsigned depth = 0; depth < UNWIND_MAX_DEPTH; depth++) {
        uint64_t address = unwind_location(&state);
        Image *image = find_code(child, &address);

        if (!image)
            break;
        if (image_symbol_at(image, address, &symbol) && g_str_equal(symbol.name, "main"))
            return kinds;

        const ImageRule rule = image_rule(image, address);

        if (rule.rule.kind == RULE_STUCK || rule.rule.kind == RULE_UNKNOWN ||
            rule.base_register >= 0)
            return 1U << RULE_STUCK;
        if (!unwind_step(&state, rule.rule, child->word_size, read_child, child))
            break;
        kinds |= 1U << rule.rule.kind;
    }
    return 0;
}

static void log_place(Child *child, const char *what, uint64_t address)
{
    Image *image = find_code(child, &address);
    ImageSymbol symbol = { .name = "?" };

    image_symbol_at(image, address, &symbol);
    g_test_message("%s at %#" G_GINT64_MODIFIER "x in %s", what, address, symbol.name);
}

static int resume(pid_t pid, int request, long signal_number)
{
    int status;

    g_assert_cmpint(ptrace(request, pid, NULL, signal_number), ==, 0);
    g_assert_cmpint(waitpid(pid, &status, 0), ==, pid);
    g_assert_true(WIFSTOPPED(status));
    return WSTOPSIG(status) == SIGTRAP ? 0 : WSTOPSIG(status);
}

static bool is_at_breakpoint(Child *child, uint64_t pc)
{
    UnwindWord code;

    return read_child(child, pc, &code) && (code & 0xff) == 0xcc;
}

static pid_t start_traced(const char *program)
{
    const pid_t pid = fork();
    int status;

    if (pid == 0) {
        if (ptrace(PTRACE_TRACEME, 0, NULL, NULL) == 0)
            execle(program, program, NULL, (char *[]){ NULL });
        _exit(1);
    }
    return waitpid(pid, &status, 0) == pid && WIFSTOPPED(status) ? pid : -1;
}

static void test_every_instruction_unwinds_to_main(const void *script)
{
    if (!build(script))
        return;

    const pid_t pid = start_traced("./stepped");
    if (pid < 0) {
        g_test_skip("ptrace is denied");
        return;
    }

    int pending_signal = resume(pid, PTRACE_CONT, 0);
    Child child = { procfs_open_memory(pid), strstr(script, "-m32") ? 4 : 8, procfs_mappings(pid),
                    g_hash_table_new_full(g_str_hash, g_str_equal, NULL,
                                          (GDestroyNotify)image_unref) };
    unsigned steps = 0, lost = 0, stuck = 0, all_kinds = 0;
    struct user_regs_struct registers;

    for (; ptrace(PTRACE_GETREGS, pid, NULL, &registers) == 0 &&
           !is_at_breakpoint(&child, registers.rip);
         steps++) {
        const unsigned kinds = walk_to_main(&child, &registers);

        if (kinds == 0 || kinds == 1U << RULE_STUCK)
            log_place(&child, kinds ? "stuck" : "lost", registers.rip);
        lost += kinds == 0;
        stuck += kinds == 1U << RULE_STUCK;
        all_kinds |= kinds;
        pending_signal = resume(pid, PTRACE_SINGLESTEP, pending_signal);
    }
    kill(pid, SIGKILL);
    waitpid(pid, NULL, 0);

    g_test_message("%u steps, %u lost, %u stuck", steps, lost, stuck);
    g_assert_cmpuint(steps, >, 2000);
    /* The tables of glibc's i386 memcpy omit a push. */
    g_assert_cmpuint(lost, <=, child.word_size == 4 ? steps / 50 : 0);
    /* The ends of the realigning function need other registers, and i386 thunks lack tables. */
    g_assert_cmpuint(stuck, <=, steps / 100);
    g_assert_true(all_kinds & 1U << RULE_SIGNAL);
    g_assert_true(all_kinds & 1U << RULE_FP_DEREF);
    g_hash_table_unref(child.images);
    g_array_unref(child.mappings);
    close(child.memory);
}

/* A made-up stack. Addresses count from STACK_BASE. */
enum { STACK_BASE = 0x10000, STACK_WORDS = 4096, FRAMES = 40 };

typedef struct {
    UnwindWord words[STACK_WORDS];
    unsigned word_size;
} Stack;

static UnwindWord *word_at(Stack *stack, UnwindWord address)
{
    const UnwindWord index = (address - STACK_BASE) / stack->word_size;

    return index < STACK_WORDS && address % stack->word_size == 0 ? &stack->words[index] : NULL;
}

static bool read_stack(void *stack, UnwindWord address, UnwindWord *value)
{
    const UnwindWord *word = word_at(stack, address);

    if (word)
        *value = *word;
    return word;
}

/* Does what a call and a prologue of a random kind would, and returns the rule that undoes it. */
static UnwindRule push_random_frame(Stack *stack, UnwindState *state)
{
    const UnwindWord word = stack->word_size, cfa = state->sp;
    const UnwindWord size = word * (UnwindWord)g_test_rand_int_range(8, 64);
    UnwindRule rule = { .kind = (uint8_t)g_test_rand_int_range(RULE_SP, RULE_FP_DEREF + 1) };

    *word_at(stack, cfa - word) = state->pc;
    if (rule.kind == RULE_FP || rule.kind == RULE_FP_DEREF || g_test_rand_bit()) {
        rule.fp_slot = rule.kind == RULE_FP_DEREF ? 0 : -2;
        *word_at(stack, cfa - 2 * word) = state->fp;
        state->fp = cfa - 2 * word;
    }
    if (rule.kind == RULE_BASE || g_test_rand_bit()) {
        rule.base_slot = -3;
        *word_at(stack, cfa - 3 * word) = state->base;
        state->base = cfa - 4 * word;
    }
    state->sp = cfa - size;
    state->pc = (uint32_t)g_test_rand_int();
    *word_at(stack, state->sp + word) = cfa - word;
    *word_at(stack, cfa - 4 * word) = cfa;

    const int64_t offsets[] = { [RULE_SP] = (int64_t)size,
                                [RULE_FP] = 2 * (int64_t)word,
                                [RULE_BASE] = 4 * (int64_t)word,
                                [RULE_SP_DEREF] = (int64_t)word,
                                [RULE_FP_DEREF] = -2 * (int64_t)word };

    rule.offset = (int32_t)offsets[rule.kind];
    return rule;
}

static void test_steps_undo_random_calls(void)
{
    static Stack stack;

    for (unsigned round = 0; round < 500; round++) {
        const unsigned word_size = stack.word_size = round % 2 ? 4 : 8;
        UnwindState state = { 1, STACK_BASE + STACK_WORDS * word_size, 2, 3 }, callers[FRAMES];
        UnwindRule rules[FRAMES];

        for (unsigned i = 0; i < FRAMES; i++) {
            callers[i] = state;
            rules[i] = push_random_frame(&stack, &state);
        }
        for (unsigned i = FRAMES; i-- > 0;) {
            g_assert_true(unwind_step(&state, rules[i], word_size, read_stack, &stack));
            g_assert_true(state.pc == callers[i].pc && state.sp == callers[i].sp);
            g_assert_true(state.fp == callers[i].fp && state.base == callers[i].base);
        }
    }
}

static void test_random_rules_never_lower_the_stack(void)
{
    static Stack stack = { .word_size = 8 };
    unsigned successes = 0;

    for (unsigned i = 0; i < STACK_WORDS; i++)
        stack.words[i] = STACK_BASE + 8 * (UnwindWord)g_test_rand_int_range(-99, STACK_WORDS + 99);
    for (unsigned round = 0; round < 100000; round++) {
        const UnwindWord *values = &stack.words[round % (STACK_WORDS - 3)];
        UnwindState state = { 0, values[0], values[1], values[2] };
        const UnwindRule rule = { 8 * g_test_rand_int_range(-99, 99), (int16_t)g_test_rand_int(),
                                  (int8_t)g_test_rand_int(),
                                  (uint8_t)g_test_rand_int_range(0, 12) };

        if (unwind_step(&state, rule, 8, read_stack, &stack)) {
            g_assert_true(rule.kind > RULE_UNKNOWN && rule.kind < RULE_OUTERMOST);
            g_assert_true(state.sp > values[0] || rule.kind >= RULE_SIGNAL);
            successes++;
        }
    }
    g_assert_cmpuint(successes, >, 10000);
}

#define RULES " -shared -nostdlib \"$SOURCES/rules.S\" -o rules.so"
#define COPY_LIBC(flag) "cp $(gcc " flag " -print-file-name=libc.so.6) spans.so"
#define STEPPED " -O2 -fPIE -pie -Wl,-z,lazy \"$SOURCES/stepped.c\" -o stepped"

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add_data_func("/rules/forms/64", "gcc" RULES, test_each_form_of_rule);
    g_test_add_data_func("/rules/forms/32", "gcc -m32" RULES, test_each_form_of_rule);
    g_test_add_data_func("/rules/forms/debug_frame", "gcc -DDEBUG_FRAME -gz" RULES,
                         test_each_form_of_rule);
    g_test_add_data_func("/rules/spans/64", COPY_LIBC(""), test_rule_holds_throughout_its_span);
    g_test_add_data_func("/rules/spans/32", COPY_LIBC("-m32"), test_rule_holds_throughout_its_span);
    g_test_add_data_func("/rules/stepped/64", "gcc" STEPPED,
                         test_every_instruction_unwinds_to_main);
    g_test_add_data_func("/rules/stepped/32", "gcc -m32" STEPPED,
                         test_every_instruction_unwinds_to_main);
    g_test_add_data_func("/rules/stepped/gold", "gcc -fuse-ld=gold" STEPPED,
                         test_every_instruction_unwinds_to_main);
    g_test_add_data_func("/rules/stepped/plt_without_tables",
                         "gcc -Wl,--no-ld-generated-unwind-info" STEPPED,
                         test_every_instruction_unwinds_to_main);
    g_test_add_func("/unwind/steps_undo_random_calls", test_steps_undo_random_calls);
    g_test_add_func("/unwind/random_rules_never_lower_the_stack",
                    test_random_rules_never_lower_the_stack);
    return run_tests_in_scratch_folder();
}
