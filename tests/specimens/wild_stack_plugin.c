/* Correct code on stacks that mislead an unwinder (64 bit only).
 *
 * It never crashes by itself: if the host dies, the tool watching it is at
 * fault.  plugin_main runs every case, or the one named by WILD.  Each case
 * spends 200 ms of CPU in work_<case>, which also makes 100 x malloc(100) and
 * frees them.
 *
 *   bad_fp     the frame pointer is garbage; the CFI is right
 *   wrong_cfi  the CFI puts the caller's frame in an inaccessible page
 *   loop_cfi   the CFI makes a frame its own caller
 *   no_cfi     no CFI; the frame pointer aims at an inaccessible page
 *   context    on a 64 KiB makecontext stack between guard pages
 *   altstack   in a SIGUSR1 handler, on such a stack set by sigaltstack
 *
 * Build with -ffixed-rbp or -ffixed-x29, so that the C code leaves the garbage in place.
 * Meant for a plain host and one calling thread.
 */
#define _GNU_SOURCE
#include <signal.h>
#include <string.h>
#include <sys/mman.h>
#include <ucontext.h>

#include "specimen.h"

enum { GUARD_SIZE = 4096, STACK_SIZE = 65536, AREA_SIZE = STACK_SIZE + 2 * GUARD_SIZE };

#define DEFINE_WORK(name)               \
    static FRAME void name(void)        \
    {                                   \
        for (int i = 0; i < 100; i++) { \
            void *block = malloc(100);  \
            ESCAPE(block);              \
            free(block);                \
        }                               \
        SPIN_MS(200);                   \
    }

DEFINE_WORK(work_bad_fp)
DEFINE_WORK(work_wrong_cfi)
DEFINE_WORK(work_loop_cfi)
DEFINE_WORK(work_no_cfi)
DEFINE_WORK(work_context)
DEFINE_WORK(work_altstack)

#ifdef __aarch64__
#define PUSH "stp x29, x30, [sp, -16]!"
#define CALL "mov x29, x1; blr x0"
#define POP "ldp x29, x30, [sp], 16"
#define SAVED_AT(base) ".cfi_def_cfa " base ", 16; .cfi_offset x29, -16; .cfi_offset x30, -8"
#define SP "sp"
#define FP "x29"
#define AS_AT_ENTRY ".cfi_def_cfa sp, 0; .cfi_restore x29; .cfi_restore x30"
#define OWN_CALLER ".cfi_same_value x30"
#else
#define PUSH "push %rbp"
#define CALL "mov %rsi, %rbp; call *%rdi"
#define POP "pop %rbp"
#define SAVED_AT(base) ".cfi_def_cfa " base ", 16; .cfi_offset %rbp, -16"
#define SP "%rsp"
#define FP "%rbp"
#define AS_AT_ENTRY ".cfi_def_cfa %rsp, 8; .cfi_restore %rbp"
#define OWN_CALLER ".cfi_def_cfa %rsp, 0"
#endif

/* Defines `void name(void (*work)(void), uintptr_t fp)`, which calls `work` with `fp` as the frame
 * pointer. The other arguments are the unwind directives. */
#define DEFINE_CALLER(name, cfi_start, cfi_at_call, cfi_after_call, cfi_end)                \
    __attribute__((visibility("hidden"))) void name(void (*)(void), uintptr_t);             \
    __asm__(".pushsection .text\n"                                                          \
            ".globl " #name "\n"                                                            \
            ".hidden " #name "\n"                                                           \
            ".type " #name ", %function\n" #name ":\n" cfi_start "\n" PUSH "\n" cfi_at_call \
            "\n" CALL "\n" POP "\n" cfi_after_call "\n"                                     \
            "ret\n" cfi_end "\n"                                                            \
            ".size " #name ", . - " #name "\n"                                              \
            ".popsection")

DEFINE_CALLER(call_with_right_cfi, ".cfi_startproc", SAVED_AT(SP), AS_AT_ENTRY, ".cfi_endproc");
DEFINE_CALLER(call_with_wrong_cfi, ".cfi_startproc", SAVED_AT(FP), AS_AT_ENTRY, ".cfi_endproc");
/* The return address that these rules find is the one of the call just made. */
DEFINE_CALLER(call_with_loop_cfi, ".cfi_startproc", OWN_CALLER, AS_AT_ENTRY, ".cfi_endproc");
DEFINE_CALLER(call_with_no_cfi, "", "", "", "");

/* Every case is handed an area laid out as guard page, stack, guard page. */

static FRAME void run_bad_fp(char *area)
{
    (void)area;
    call_with_right_cfi(work_bad_fp, 0xdeadbeefdeadbee0);
}

static FRAME void run_wrong_cfi(char *area)
{
    call_with_wrong_cfi(work_wrong_cfi, (uintptr_t)area + 64);
}

static FRAME void run_loop_cfi(char *area)
{
    (void)area;
    call_with_loop_cfi(work_loop_cfi, 0);
}

static FRAME void run_no_cfi(char *area)
{
    call_with_no_cfi(work_no_cfi, (uintptr_t)area + 64);
}

static FRAME void run_context(char *area)
{
    ucontext_t here, there;

    REQUIRE(getcontext(&there) == 0);
    there.uc_stack = (stack_t){ .ss_sp = area + GUARD_SIZE, .ss_size = STACK_SIZE };
    there.uc_link = &here;
    makecontext(&there, work_context, 0);
    REQUIRE(swapcontext(&here, &there) == 0);
}

/* May allocate: the signal only ever interrupts the raise() below. */
static FRAME void on_sigusr1(int number)
{
    (void)number;
    work_altstack();
}

static FRAME void run_altstack(char *area)
{
    stack_t stack = { .ss_sp = area + GUARD_SIZE, .ss_size = STACK_SIZE };
    struct sigaction action = { .sa_handler = on_sigusr1, .sa_flags = SA_ONSTACK };
    stack_t old_stack;
    struct sigaction old_action;

    REQUIRE(sigaltstack(&stack, &old_stack) == 0);
    REQUIRE(sigaction(SIGUSR1, &action, &old_action) == 0);
    raise(SIGUSR1);
    REQUIRE(sigaction(SIGUSR1, &old_action, NULL) == 0);
    REQUIRE(sigaltstack(&old_stack, NULL) == 0);
}

static const struct {
    const char *name;
    void (*run)(char *area);
} cases[] = {
    { "bad_fp", run_bad_fp }, { "wrong_cfi", run_wrong_cfi }, { "loop_cfi", run_loop_cfi },
    { "no_cfi", run_no_cfi }, { "context", run_context },     { "altstack", run_altstack },
};

EXPORT void plugin_main(void)
{
    const char *only = getenv("WILD");
    char *area = mmap(NULL, AREA_SIZE, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

    REQUIRE(area != MAP_FAILED);
    REQUIRE(mprotect(area + GUARD_SIZE, STACK_SIZE, PROT_READ | PROT_WRITE) == 0);
    for (size_t i = 0; i < sizeof cases / sizeof cases[0]; i++) {
        if (only && strcmp(only, cases[i].name) != 0)
            continue;
        cases[i].run(area);
        say("wild_stack: %s survived\n", cases[i].name);
    }
    munmap(area, AREA_SIZE);
}
