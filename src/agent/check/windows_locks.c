#include "agent/check/windows_locks.h"

#include <pthread.h>
#include <signal.h>

#include "agent/check/patterns.h"
#include "agent/check/watch.h"
#include "agent/probes/windows.h"
#include "agent/windows/images.h"
#include "wire/windows_watch.h"

enum { REMEMBERED = 1 << 14 };

typedef struct {
    uintptr_t debug_info;
    int32_t lock_count, recursion_count;
    uintptr_t owner, semaphore, spin_count;
} CriticalSection;

/* A deleted one looks like a sound one, so the latest deletions are remembered. */
static _Atomic uintptr_t deleted[REMEMBERED];
static __thread bool has_introduced_thread __attribute__((tls_model("initial-exec")));

static inline _Atomic uintptr_t *place_of(uintptr_t address)
{
    return &deleted[(uint32_t)(address / 8) * 0x9e3779b1u >> 18];
}

void windows_locks_note_new(uintptr_t address)
{
    atomic_compare_exchange_strong(place_of(address), &address, 0);
}

/* A static one can have its first value from the file, with no call that initialises it. */
LISTEN(void, dll_loaded, (uintptr_t start, size_t size))
{
    for (_Atomic uintptr_t *place = deleted; place < deleted + REMEMBERED; place++) {
        const uintptr_t address = atomic_load_explicit(place, memory_order_relaxed);

        if (address - start < size)
            windows_locks_note_new(address);
    }
}

/* Every thread enters the loader's critical section before it runs other code. */
static void introduce_thread(void)
{
    enum { LOWEST_STACK_WORD = 0x1478 / 8 };
    KEEP_ERRNO();
    const uintptr_t *block = windows_thread_block();
    stack_t signals = { 0 };

    has_introduced_thread = true;
    system_call(SYS_sigaltstack, NULL, &signals);
    WATCH_NOTE(NULL, NOTE_WINDOWS_THREAD,
               .windows_thread = { block[THREAD_BLOCK_ID_WORD], pthread_self(), (uintptr_t)block,
                                   block[LOWEST_STACK_WORD], windows_stack_end(),
                                   (uintptr_t)signals.ss_sp + signals.ss_size });
}

static void note_deletion(const ProbeFrame *frame)
{
    const uintptr_t address = windows_argument(frame, 0);

    *place_of(address) = address;
    WATCH_NOTE(NULL, NOTE_RELEASED, .resource = { RESOURCE_CRITICAL_SECTION, address });
    WATCH_NOTE(probe_frame_start(frame), NOTE_MUTEX_DESTROYED, .mutex = { address });
}

/* One that is full of poison would seem taken for ever. Without plugprof it mostly still works. */
static void inspect(const ProbeFrame *frame)
{
    CriticalSection *section = (CriticalSection *)windows_argument(frame, 0);

    if (section->debug_info && patterns_is_poison((const void *)section->debug_info)) {
        WATCH_NOTE(probe_frame_start(frame), NOTE_MUTEX_USED,
                   .mutex = { (uintptr_t)section, MUTEX_FREED });
        *section = (CriticalSection){ .lock_count = -1 };
    } else if (*place_of((uintptr_t)section) == (uintptr_t)section &&
               (!section->debug_info || section->debug_info == UINTPTR_MAX)) {
        WATCH_NOTE(probe_frame_start(frame), NOTE_MUTEX_USED,
                   .mutex = { (uintptr_t)section, MUTEX_DESTROYED });
    }
}

/* Its owner is a thread id, unless it has been written over. */
static inline bool is_suspect(uintptr_t address)
{
    return atomic_load_explicit(place_of(address), memory_order_relaxed) == address ||
           (address >= PAGE_BYTES &&
            (uint64_t)((const volatile CriticalSection *)address)->owner >> 32);
}

/* This runs for every lock of every heap, so its usual path saves no vector registers. */
static bool on_entry(const ProbeFrame *frame, const uint64_t *data, uint64_t *saved)
{
    const uintptr_t address = windows_argument(frame, 0);

    (void)saved;
    if (UNLIKELY(!has_introduced_thread))
        probe_call_saving_vectors(NULL, NULL, NULL, introduce_thread);
    if (((const WatchProbe *)data)->action == WATCH_DELETES)
        probe_call_saving_vectors(frame, NULL, NULL, (void (*)(void))note_deletion);
    else if (UNLIKELY(is_suspect(address)))
        probe_call_saving_vectors(frame, NULL, NULL, (void (*)(void))inspect);
    return false;
}

PROBE_HANDLER(PROBE_WINDOWS_LOCK, on_entry, .general_registers_only = true);
