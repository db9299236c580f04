// Functions to be timed, which pass arguments and are left in every way that Windows has. It exits
// with a line's number if anything differs from a native run. Clang builds it, for __try.
#include <setjmp.h>
#include <stdarg.h>
#include <windows.h>

#define TIMED extern "C" __declspec(dllexport) __attribute__((noinline))
#define REQUIRE(condition) ((condition) ? (void)0 : ExitProcess(__LINE__))

static volatile int destroyed, zero;
static int *volatile nowhere;
static jmp_buf landing;

struct Guard {
    ~Guard()
    {
        destroyed = destroyed + 1;
    }
};

TIMED double timed_arguments(int a, double b, char c, float d, long long e, double f, short g,
                             int h, int i, double j, int k)
{
    return a + 2 * b + 3 * c + 4 * d + 5 * e + 6 * f + 7 * g + 8 * h + 9 * i + 10 * j + 11 * k;
}

TIMED int timed_variadic(int count, ...)
{
    va_list rest;
    int sum = 0;

    va_start(rest, count);
    while (count--)
        sum += va_arg(rest, int);
    va_end(rest);
    return sum;
}

TIMED void timed_thrower()
{
    Guard guard;

    if (!zero)
        throw 7;
}

TIMED int timed_catcher()
{
    try {
        timed_thrower();
    } catch (int thrown) {
        return thrown;
    }
    return 0;
}

TIMED int timed_fault()
{
    return *nowhere + zero;
}

TIMED int timed_raiser()
{
    RaiseException(0xe0000001, 0, 0, nullptr);
    return zero;
}

TIMED int timed_finally(int (*function)())
{
    __try {
        return function();
    } __finally {
        destroyed = destroyed + 1;
    }
}

TIMED int timed_except(int (*function)())
{
    __try {
        return timed_finally(function);
    } __except (EXCEPTION_EXECUTE_HANDLER) {
        return -1;
    }
}

TIMED void timed_jumper()
{
    if (!zero)
        longjmp(landing, 1);
}

TIMED int timed_recursion(int depth)
{
    const int below = depth ? timed_recursion(depth - 1) : 0;

    return below + 1 + zero;
}

// Whether the system's own walk gets as far as `root`.
TIMED bool timed_backtrace(void *root)
{
    void *frames[16];

    for (int count = CaptureStackBackTrace(0, 16, frames, nullptr); count--;)
        if (frames[count] == root)
            return true;
    return false;
}

// Windows' functions preserve these, and Linux's do not.
extern "C" long long call_with_kept_registers(void *function);
__asm__(R"(
    .globl call_with_kept_registers
    .seh_proc call_with_kept_registers
call_with_kept_registers:
    sub $216, %rsp
    .seh_stackalloc 216
    .seh_endprologue
    mov %rsi, 192(%rsp)
    mov %rdi, 200(%rsp)
    mov $7, %esi
    mov $7, %edi
    .irp n, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15
    movups %xmm\n, 32 + 16 * (\n - 6)(%rsp)
    movq %rsi, %xmm\n
    .endr
    call *%rcx
    lea (%rsi, %rdi), %rax
    .irp n, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15
    movq %xmm\n, %rcx
    add %rcx, %rax
    movups 32 + 16 * (\n - 6)(%rsp), %xmm\n
    .endr
    mov 192(%rsp), %rsi
    mov 200(%rsp), %rdi
    add $216, %rsp
    ret
    .seh_endproc
)");

TIMED void timed_allocator()
{
    void *volatile block = HeapAlloc(GetProcessHeap(), 0, 100);

    HeapFree(GetProcessHeap(), 0, block);
}

static __attribute__((noinline)) void jump_back()
{
    if (!setjmp(landing)) {
        timed_jumper();
        REQUIRE(false);
    }
}

#define TEN 1, 2, 3, 4, 5, 6, 7, 8, 9, 10

extern "C" __declspec(dllexport) int plugin_run(int depth)
{
    decltype(timed_arguments) *volatile weigh = timed_arguments;

    for (int i = 0; i < 10; i++) {
        REQUIRE(weigh(1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11) == 506);
        REQUIRE(timed_variadic(70, TEN, TEN, TEN, TEN, TEN, TEN, TEN) == 385);
        REQUIRE(timed_catcher() == 7);
        REQUIRE(timed_except(timed_fault) == -1);
        REQUIRE(timed_except(timed_raiser) == -1);
        REQUIRE(timed_backtrace(__builtin_return_address(0)));
        REQUIRE(call_with_kept_registers((void *)timed_allocator) == 12 * 7);
        jump_back();
    }
    REQUIRE(destroyed == 30);
    REQUIRE(timed_recursion(depth) == depth + 1);
    return 0;
}
