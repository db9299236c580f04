#include "recorder/features/hang/waits.h"

#include <fnmatch.h>
#include <inttypes.h>
#include <linux/futex.h>

#include "arch/stopped_call.h"

enum {
    LOCK_PI2 = 13,       /* FUTEX_LOCK_PI2, of Linux 5.14 */
    FUTEX_TIME64 = 422,  /* the call's second number, on every 32-bit processor */
    MUTEX_CONTENDED = 2, /* in the word of an ordinary mutex */
    MUTEX_ROBUST = 16,   /* in its kind */
    RWLOCK_WRITTEN = 3,  /* in the first word: a writer has it, and it is the writers' turn */
};

/* glibc's layouts, as indexes of 32-bit words. Static initialisers have made them part of its ABI.
 */
typedef struct {
    unsigned mutex_owner, mutex_users, mutex_kind, rwlock_writer;
} LockLayout;
enum { LOCK_WORDS = 8 };
static const LockLayout wide_locks = { 2, 3, 4, 6 }, narrow_locks = { 2, 4, 3, 7 };

/* One thread's futex call. */
typedef struct {
    const Stacks *stacks;
    const GPtrArray *threads;
    HungThread *hung;
    AddressSpace *space;
    const LockLayout *layout;
    uint64_t address;
    uint32_t expected;
    bool is_private, inherits_priority;
} FutexWait;

char *hung_thread_name(const HungThread *hung)
{
    return g_strdup_printf("thread %d (%s)", hung->thread->tid, hung->thread->name);
}

char *hung_thread_sentence(const HungThread *hung)
{
    g_autofree char *name = hung_thread_name(hung);

    return g_strconcat(name, " ", hung->doing, NULL);
}

static bool read_words(const FutexWait *wait, uint64_t address, unsigned count, uint32_t *words)
{
    return procfs_read_memory(address_space_memory(wait->space), address, count * sizeof *words,
                              words) == count * sizeof *words;
}

/* A lock that is not private may be held in another process. */
static HungThread *find_thread(const FutexWait *wait, uint32_t tid, bool anywhere)
{
    HungThread *elsewhere = NULL;

    for (guint i = 0; i < wait->threads->len; i++) {
        HungThread *other = wait->threads->pdata[i];

        if ((uint32_t)other->inner_tid != tid)
            continue;
        if (other->thread->process == wait->hung->thread->process)
            return other;
        elsewhere = other;
    }
    return anywhere ? elsewhere : NULL;
}

/* Whether one of the frames of libc at the leaf is of a function that fits the glob. */
static bool is_inside(const FutexWait *wait, const char *glob)
{
    enum { DEPTH = 4 };
    StackId stack = wait->hung->stack;

    for (unsigned depth = 0; stack.value && depth < DEPTH; depth++) {
        const Frame *frame = stacks_get_frame(wait->stacks, stacks_leaf(wait->stacks, stack));
        ImageSymbol symbol;

        if (frame->module && frame->module->image &&
            image_symbol_at(frame->module->image, frame->address, &symbol) &&
            fnmatch(glob, symbol.name, 0) == 0)
            return true;
        stack = stacks_parent(wait->stacks, stack);
    }
    return false;
}

static char *name_lock(const FutexWait *wait, const char *noun, uint64_t address)
{
    const Load *load = address_space_load_at(wait->space, address);
    ImageSymbol symbol;

    wait->hung->lock_module = load ? load->module : NULL;
    if (load && module_has(load->module, TRAIT_LOADER))
        return g_strdup("the loader's lock");
    if (!load || !load->module->image ||
        !image_symbol_at(load->module->image, address - load->bias, &symbol))
        return g_strdup_printf("the %s at 0x%" PRIx64, noun, address);

    g_autofree char *name = demangle(symbol.name);
    return g_strdup_printf("the %s %s`%s`", noun,
                           symbol.address == address - load->bias ? "" : "in ", name);
}

static const char *fate_of_owner(const FutexWait *wait, uint32_t owner)
{
    if (!wait->is_private)
        return "is not in the run";
    if (find_thread(wait, owner, true))
        return "was left behind at a fork";
    return wait->hung->thread->process->is_forked ? "has ended, or was left behind at a fork"
                                                  : "has ended";
}

static void wait_for_lock(const FutexWait *wait, const char *noun, uint64_t address, uint32_t owner)
{
    HungThread *hung = wait->hung;
    g_autofree char *lock = name_lock(wait, noun, address);
    g_autofree char *holder = NULL;

    hung->awaited = find_thread(wait, owner, !wait->is_private);
    hung->owner_is_gone = owner && !hung->awaited && wait->is_private;
    if (hung->awaited == hung)
        holder = g_strdup("itself");
    else if (hung->awaited)
        holder = hung_thread_name(hung->awaited);
    else if (!owner)
        holder = g_strdup("readers");
    else
        holder = g_strdup_printf("thread %u, which %s", owner, fate_of_owner(wait, owner));
    hung->doing = g_strdup_printf("waits%s for %s, held by %s",
                                  hung->has_time_limit ? ", with a time limit," : "", lock, holder);
}

/* Many things wait for a 2 to change. A mutex has an owner and users as well. */
static bool find_mutex(const FutexWait *wait)
{
    const LockLayout *layout = wait->layout;
    uint32_t words[LOCK_WORDS];

    if (!read_words(wait, wait->address, 5, words))
        return false;

    const bool word_has_owner =
        wait->inherits_priority ||
        (words[layout->mutex_kind] & MUTEX_ROBUST && wait->expected & FUTEX_WAITERS);
    const uint32_t owner = word_has_owner ? words[0] & FUTEX_TID_MASK : words[layout->mutex_owner];
    const bool is_held = word_has_owner || (wait->expected == MUTEX_CONTENDED && words[0]);
    const bool has_users =
        words[layout->mutex_users] && words[layout->mutex_users] <= wait->threads->len;

    if (!is_held || !owner ||
        !(is_inside(wait, "*pthread_mutex_*lock*") ||
          (has_users && find_thread(wait, owner, !wait->is_private))))
        return false;
    wait_for_lock(wait, "mutex", wait->address, owner);
    return true;
}

/* Its waiters sleep on its third, fourth or first word. It does not record who reads. */
static bool find_rwlock(const FutexWait *wait)
{
    static const unsigned offsets[] = { 8, 12, 0 };
    uint32_t words[LOCK_WORDS];

    if (!is_inside(wait, "*pthread_rwlock_*lock*"))
        return false;
    for (size_t i = 0; i < G_N_ELEMENTS(offsets); i++) {
        const uint64_t address = wait->address - offsets[i];

        if (read_words(wait, address, LOCK_WORDS, words) && words[0] && !words[4] && !words[5] &&
            words[2] <= 3 && words[3] <= 3) {
            const bool is_written = (words[0] & RWLOCK_WRITTEN) == RWLOCK_WRITTEN;

            wait_for_lock(wait, "rwlock", address,
                          is_written ? words[wait->layout->rwlock_writer] : 0);
            return true;
        }
    }
    return false;
}

/* The kernel clears a thread's id, in the thread's descriptor, when the thread ends. */
static bool find_join(const FutexWait *wait)
{
    HungThread *hung = wait->hung;

    if (wait->is_private || wait->inherits_priority ||
        !(hung->awaited = find_thread(wait, wait->expected, false)))
        return false;

    g_autofree char *other = hung_thread_name(hung->awaited);
    hung->doing = g_strdup_printf("waits%s to join %s",
                                  hung->has_time_limit ? ", with a time limit," : "", other);
    return true;
}

static bool find_futex_wait(const Stacks *stacks, const GPtrArray *threads, HungThread *hung)
{
    AddressSpace *space = hung->thread->process->space;
    const Arch *arch = address_space_arch(space);
    const uint64_t *arguments = hung->call.arguments;
    const int command = (int)arguments[1] & FUTEX_CMD_MASK;
    const FutexWait wait = { stacks,
                             threads,
                             hung,
                             space,
                             arch->word_size == 8 ? &wide_locks : &narrow_locks,
                             arguments[0],
                             (uint32_t)arguments[2],
                             arguments[1] & FUTEX_PRIVATE_FLAG,
                             command == FUTEX_LOCK_PI || command == LOCK_PI2 };

    if (!hung->is_in_call ||
        (call_name_of(arch, hung->call.call) != CALL_futex && hung->call.call != FUTEX_TIME64) ||
        (command != FUTEX_WAIT && command != FUTEX_WAIT_BITSET && !wait.inherits_priority))
        return false;
    hung->has_time_limit = arguments[3];
    return find_rwlock(&wait) || find_mutex(&wait) || find_join(&wait);
}

static char *describe_state(const HungThread *hung)
{
    if (hung->state == 'R')
        return g_strdup("is running");
    if (hung->state == 'T' || hung->state == 't')
        return g_strdup("is stopped by a signal or a debugger");
    if (!hung->stack.value && hung->kernel_function)
        return g_strdup_printf("is blocked in the kernel's %s", hung->kernel_function);
    return g_strdup("is blocked");
}

/* Each thread waits for one other at most. A wait that has a time limit ends by itself. */
static void number_deadlocks(const GPtrArray *threads)
{
    g_autoptr(GHashTable) reached_from = g_hash_table_new(NULL, NULL);
    unsigned count = 0;

    for (guint i = 0; i < threads->len; i++) {
        HungThread *start = threads->pdata[i], *hung = start;

        for (; hung && !g_hash_table_contains(reached_from, hung);
             hung = hung->has_time_limit ? NULL : hung->awaited)
            g_hash_table_insert(reached_from, hung, start);
        if (!hung || g_hash_table_lookup(reached_from, hung) != start)
            continue;
        for (count++; !hung->deadlock; hung = hung->awaited)
            hung->deadlock = count;
    }
}

void waits_find(const Stacks *stacks, GPtrArray *threads)
{
    for (guint i = 0; i < threads->len; i++) {
        HungThread *hung = threads->pdata[i];

        if (!find_futex_wait(stacks, threads, hung))
            hung->doing = describe_state(hung);
    }
    number_deadlocks(threads);
}
