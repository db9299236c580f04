/* Small pieces shared by the specimens.  None of them touches the heap, so the
 * documented allocation counts are exact. */
#ifndef SPECIMEN_H
#define SPECIMEN_H

#include <stdarg.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

#ifdef _WIN32
#define VISIBLE __declspec(dllexport)
#else
#define VISIBLE __attribute__((visibility("default")))
#endif

#ifdef __cplusplus
#define EXPORT extern "C" VISIBLE
#else
#define EXPORT VISIBLE
#endif

/* A function that keeps its own name and frame: never inlined, cloned or
 * merged with an identical one.  (The Makefile turns tail calls off.) */
#ifdef __clang__
#define FRAME __attribute__((noinline))
#else
#define FRAME __attribute__((noipa))
#endif

/* Makes a pointer look used, so the compiler cannot drop its allocation. */
#define ESCAPE(p) __asm__ volatile("" : : "r"(p) : "memory")

/* Burns CPU in the enclosing function: no calls, no memory traffic.  A macro,
 * so that the debug information shows no inlined frame either. */
#define SPIN(steps)                                                         \
    do {                                                                    \
        uint32_t spin_state_ = 1;                                           \
        for (uint32_t spin_left_ = (steps); spin_left_ > 0; spin_left_--) { \
            spin_state_ = spin_state_ * 1664525u + 1013904223u;             \
            __asm__ volatile("" : "+r"(spin_state_));                       \
        }                                                                   \
    } while (0)

/* Burns about `ms` of this thread's CPU time in the enclosing function. */
#define SPIN_MS(ms)                                                  \
    do {                                                             \
        int64_t spin_end_ = thread_cpu_ns() + (int64_t)(ms)*1000000; \
        while (thread_cpu_ns() < spin_end_)                          \
            SPIN(500000);                                            \
    } while (0)

static inline int64_t thread_cpu_ns(void)
{
    struct timespec now;

    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    return (int64_t)now.tv_sec * 1000000000 + now.tv_nsec;
}

static inline long env_long(const char *name, long fallback)
{
    const char *text = getenv(name);

    return text && *text ? strtol(text, NULL, 10) : fallback;
}

/* printf to standard output in one write, without stdio's heap buffer. */
__attribute__((format(printf, 1, 2))) static inline void say(const char *format, ...)
{
    char line[512];
    va_list args;

    va_start(args, format);
    int length = vsnprintf(line, sizeof line, format, args);
    va_end(args);
    if (length >= (int)sizeof line)
        length = (int)sizeof line - 1;
    if (length > 0 && write(STDOUT_FILENO, line, (size_t)length) < 0)
        return; /* nowhere left to complain */
}

/* A specimen that cannot set its scene has no ground truth: stop loudly. */
#define REQUIRE(condition)                                              \
    do {                                                                \
        if (!(condition)) {                                             \
            say("%s:%d: failed: %s\n", __FILE__, __LINE__, #condition); \
            _exit(70);                                                  \
        }                                                               \
    } while (0)

#endif
