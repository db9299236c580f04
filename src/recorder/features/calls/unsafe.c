#include "recorder/features/calls/unsafe.h"

#include "recorder/features/probes/returns.h"
#include "wire/calls.h"

typedef struct {
    const char *effect;
    const char *names; /* with spaces between */
    UnsafeProbe probe;
} Family;

#define ALLOCATES "allocates memory"

/* Functions that only call one of these, such as strdup and usleep, are found through it; the
 * common ones are listed so that the report names what the plugin called. Try-locks, unlocking,
 * sem_post and the clocks never wait, and are left out. */
static const Family families[] = {
    { ALLOCATES, "malloc valloc pvalloc", { .size_factors = { 1 } } },
    { ALLOCATES, "calloc", { .size_factors = { 1, 2 } } },
    { ALLOCATES, "realloc aligned_alloc memalign", { .size_factors = { 2 } } },
    { ALLOCATES, "posix_memalign", { .size_factors = { 3 } } },
    { "frees memory", "free", { .harmless_if_0 = 1 } },
    { "takes a lock that can wait",
      "pthread_mutex_lock pthread_mutex_timedlock pthread_mutex_clocklock pthread_spin_lock "
      "pthread_rwlock_rdlock pthread_rwlock_timedrdlock pthread_rwlock_clockrdlock "
      "pthread_rwlock_wrlock pthread_rwlock_timedwrlock pthread_rwlock_clockwrlock mtx_lock "
      "mtx_timedlock flockfile flock lockf" },
    { "waits for another thread",
      "pthread_cond_wait pthread_cond_timedwait pthread_cond_clockwait pthread_barrier_wait "
      "pthread_join pthread_timedjoin_np pthread_clockjoin_np sem_wait sem_timedwait sem_clockwait "
      "semtimedop cnd_wait cnd_timedwait thrd_join" },
    { "can wait for a condition variable's lock", "pthread_cond_signal pthread_cond_broadcast" },
    { "sleeps", "sleep usleep nanosleep clock_nanosleep thrd_sleep sched_yield pause sigsuspend "
                "sigtimedwait sigwait" },
    { "waits for a descriptor", "poll ppoll select pselect epoll_wait epoll_pwait epoll_pwait2" },
    { "does I/O",
      "read write pread64 pwrite64 readv writev preadv64 pwritev64 preadv64v2 pwritev64v2 "
      "open open64 openat openat64 creat creat64 close lseek lseek64 fcntl fcntl64 ioctl fsync "
      "fdatasync sync ftruncate ftruncate64 truncate truncate64 sendfile sendfile64 splice dup "
      "dup2 "
      "dup3 pipe pipe2 mkfifo eventfd eventfd_read eventfd_write timerfd_create timerfd_settime "
      "epoll_create epoll_create1 epoll_ctl inotify_init inotify_init1 inotify_add_watch "
      "inotify_rm_watch mq_timedsend mq_timedreceive msgsnd msgrcv syslog __syslog_chk getrandom" },
    { "uses the file system",
      "stat stat64 fstat fstat64 lstat lstat64 fstatat fstatat64 statx statfs statfs64 fstatfs "
      "fstatfs64 access faccessat chdir fchdir getcwd chmod fchmod chown fchown mkdir mkdirat "
      "rmdir "
      "rename renameat link symlink readlink readlinkat unlink unlinkat umask opendir readdir "
      "readdir64 closedir shm_open shm_unlink" },
    { "uses a stdio stream, which locks and does I/O",
      "fopen fopen64 fdopen freopen fclose fflush fread fwrite fgets fgetc getc getchar getline "
      "getdelim ungetc fputs fputc putc putchar puts perror printf fprintf vprintf vfprintf "
      "dprintf "
      "__printf_chk __fprintf_chk __vprintf_chk __vfprintf_chk __isoc99_scanf __isoc99_fscanf "
      "fseek fseeko fseeko64 ftell ftello ftello64 rewind setvbuf" },
    { "uses a socket",
      "socket socketpair bind listen accept accept4 connect shutdown send sendto sendmsg sendmmsg "
      "recv recvfrom recvmsg recvmmsg getsockopt setsockopt getsockname getpeername getaddrinfo "
      "getnameinfo" },
    { "changes the memory map", "mmap mmap64 munmap mremap mprotect madvise posix_madvise msync "
                                "mincore mlock munlock mlockall "
                                "munlockall brk shmat shmdt" },
    { "takes the dynamic loader's lock", "dlopen dlmopen dlclose dlsym dlvsym dladdr" },
    { "starts or waits for a thread or process",
      "pthread_create fork execve posix_spawn posix_spawnp system popen wait4 waitid" },
    { "calls the kernel", "syscall process_vm_readv process_vm_writev" },
};

typedef struct {
    const char *name;
    const Family *family;
} UnsafeFunction;

/* Each UnsafeFunction, by its number less one. */
static const GArray *all_functions(void)
{
    static GArray *all;

    if (all)
        return all;
    all = g_array_new(false, false, sizeof(UnsafeFunction));
    for (const Family *family = families; family < families + G_N_ELEMENTS(families); family++) {
        g_auto(GStrv) names = g_strsplit(family->names, " ", -1);

        for (char **name = names; *name; name++)
            g_array_append_vals(all, &(UnsafeFunction){ g_intern_string(*name), family }, 1);
    }
    return all;
}

bool unsafe_is_libc(const Module *module)
{
    return module_is_libc(module) || (module && module->image && image_is_loader(module->image));
}

typedef struct {
    GHashTable *numbers; /* name -> number, of those that are wanted */
    GArray *probes;
    bool reports;
} Search;

/* Each version of a symbol is a function of its own. */
static bool add_if_unsafe(const ImageSymbol *symbol, void *data)
{
    const Search *search = data;
    const unsigned number = GPOINTER_TO_UINT(g_hash_table_lookup(search->numbers, symbol->name));

    if (number && symbol->is_function && symbol->is_exported) {
        UnsafeProbe unsafe =
            g_array_index(all_functions(), UnsafeFunction, number - 1).family->probe;
        Probe probe = { symbol->address, symbol->size, symbol->name, PROBE_UNSAFE_CALL };

        unsafe.number = search->reports ? number : 0;
        unsafe.needs_return_address = return_address_steers(symbol->name);
        probe.is_optional = unsafe.needs_return_address && !search->reports;
        memcpy(probe.data, &unsafe, sizeof unsafe);
        g_array_append_val(search->probes, probe);
    }
    return true;
}

/* Of the names for one address, the first in the list is the one to show. */
static int in_order_of_list(const void *a, const void *b)
{
    return (int)((const UnsafeProbe *)((const Probe *)a)->data)->number -
           (int)((const UnsafeProbe *)((const Probe *)b)->data)->number;
}

/* What the agent stands in for is probed there, as its calls into libc are not reported. */
void unsafe_add_probes(ProbePlan *plan, const Module *module, bool reports)
{
    if (!module->is_agent && !unsafe_is_libc(module))
        return;

    const GArray *all = all_functions();
    g_autoptr(GHashTable) numbers = g_hash_table_new(g_str_hash, g_str_equal);
    g_autoptr(GArray) probes = g_array_new(false, false, sizeof(Probe));

    for (guint i = 0; i < all->len; i++) {
        const UnsafeFunction *function = &g_array_index(all, UnsafeFunction, i);
        const bool allocates = function->family->probe.size_factors[0];

        /* The agent's allocation functions come first, and a call is to be counted once. */
        const bool is_only_in_agent = allocates || g_str_equal(function->name, "pthread_spin_lock");

        if ((allocates || reports || return_address_steers(function->name)) &&
            (module->is_agent || !is_only_in_agent))
            g_hash_table_insert(numbers, (char *)function->name, GUINT_TO_POINTER(i + 1));
    }
    image_foreach_symbol(module->image, add_if_unsafe, &(Search){ numbers, probes, reports });
    g_array_sort(probes, in_order_of_list);
    for (guint i = 0; i < probes->len; i++)
        probe_plan_add(plan, &g_array_index(probes, Probe, i), 1);
}

char *unsafe_describe(uint64_t number)
{
    const GArray *all = all_functions();

    if (number - 1 >= all->len)
        return NULL;

    const UnsafeFunction *function = &g_array_index(all, UnsafeFunction, number - 1);
    return g_strdup_printf("`%s` %s", function->name, function->family->effect);
}
