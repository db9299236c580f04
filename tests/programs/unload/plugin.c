/* Each exported function leaves one kind of thing behind, or takes care not to. */
#include <dirent.h>
#include <dlfcn.h>
#include <fcntl.h>
#include <pthread.h>
#include <pty.h>
#include <signal.h>
#include <string.h>
#include <sys/eventfd.h>
#include <sys/mman.h>
#include <sys/shm.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <threads.h>
#include <time.h>

#include "asleep.h"

enum { PAGE = 4096 };

typedef struct Node {
    struct Node *next, *previous;
    char payload[96 - 2 * sizeof(void *)];
} Node;

static void *volatile kept;
static __thread void *volatile kept_by_thread;

static void *map(size_t size)
{
    void *start = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

    REQUIRE(start != MAP_FAILED);
    return start;
}

EXPORT void *make_block(void)
{
    return malloc(1000);
}

EXPORT int make_descriptor(void)
{
    return open("/dev/null", O_RDONLY);
}

EXPORT void *make_mapping(void)
{
    return map(PAGE);
}

EXPORT void lose_block(void)
{
    ESCAPE(malloc(1000));
}

EXPORT void lose_once(void)
{
    if (mkdir("lost_once", 0700) == 0)
        ESCAPE(malloc(1000));
}

EXPORT void keep_in_static(void)
{
    kept = malloc(1000);
}

EXPORT void keep_in_thread_local(void)
{
    kept_by_thread = malloc(1000);
}

EXPORT void lose_with_its_key(void)
{
    pthread_key_t key;

    REQUIRE(pthread_key_create(&key, free) == 0 && pthread_setspecific(key, malloc(1000)) == 0);
    pthread_key_delete(key);
}

EXPORT void grow_in_static(void)
{
    static size_t size;

    size += 1000;
    kept = realloc(kept, size);
}

EXPORT void lose_ring(void)
{
    Node *first = calloc(1, sizeof *first), *last = first;

    for (int i = 1; i < 10; i++) {
        last->next = calloc(1, sizeof *last);
        last->next->previous = last;
        last = last->next;
    }
    last->next = first;
    first->previous = last;
    kept = first;
}

/* The only pointer was in a block that has been freed. */
EXPORT void lose_by_freeing_the_holder(void)
{
    void *volatile *holder = malloc(200);

    holder[10] = malloc(1000);
    free((void *)holder);
}

EXPORT void lose_by_shrinking_the_holder(void)
{
    void *volatile *holder = malloc(800);

    holder[90] = malloc(1000);
    free(realloc((void *)holder, 16));
}

EXPORT void lose_huge_and_aligned(void)
{
    ESCAPE(malloc(40 << 20));
    ESCAPE(aligned_alloc(PAGE, PAGE));
}

EXPORT void lose_block_in_mapping(void)
{
    void *volatile *arena = map(PAGE);

    *arena = malloc(1000);
}

EXPORT void leave_ends_of_mapping(void)
{
    munmap((char *)map(4 * PAGE) + PAGE, 2 * PAGE);
}

EXPORT void leave_grown_mapping(void)
{
    REQUIRE(mremap(map(PAGE), PAGE, 8 * PAGE, MREMAP_MAYMOVE) != MAP_FAILED);
}

static void *attach(size_t size)
{
    const int id = shmget(IPC_PRIVATE, size, 0600);
    void *start = shmat(id, NULL, 0);

    REQUIRE(shmctl(id, IPC_RMID, NULL) == 0 && start != MAP_FAILED);
    return start;
}

/* The address of the first is taken again, unseen. */
EXPORT void leave_one_of_two_segments(void)
{
    void *first = attach(PAGE);

    REQUIRE(shmdt(first) == 0);
    REQUIRE(mmap(first, PAGE, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0) == first);
    attach(5 * PAGE);
}

EXPORT void leave_nine_descriptors(void)
{
    int pair[2];

    REQUIRE(pipe(pair) == 0 && dup(pair[0]) >= 0 && fcntl(pair[0], F_DUPFD_CLOEXEC, 0) >= 0);
    REQUIRE(socketpair(AF_UNIX, SOCK_STREAM, 0, pair) == 0 && eventfd(0, 0) >= 0);
    REQUIRE(fopen("/dev/null", "r") && opendir("/"));
}

EXPORT void leave_three_terminals(void)
{
    int master, slave;

    REQUIRE(openpty(&master, &slave, NULL, NULL, NULL) == 0);

    const pid_t child = forkpty(&master, NULL, NULL, NULL);
    if (child == 0)
        syscall(SYS_exit_group, 0);
    REQUIRE(waitpid(child, NULL, 0) == child);
}

EXPORT void close_in_every_way(void)
{
    REQUIRE(fclose(fdopen(make_descriptor(), "r")) == 0);
    REQUIRE(closedir(fdopendir(open("/", O_RDONLY))) == 0);
    REQUIRE(syscall(SYS_close, make_descriptor()) == 0);

    const int fd = make_descriptor();
    REQUIRE(dup2(fd, STDIN_FILENO) == STDIN_FILENO);
#if __GLIBC_PREREQ(2, 34)
    closefrom(fd);
#else
    close(fd);
#endif
}

static void *sleep_for_ever(void *tid)
{
    fall_asleep((volatile pid_t *)tid);
    return NULL;
}

static void *do_nothing(void *argument)
{
    return argument;
}

static int return_minus_seven(void *argument)
{
    (void)argument;
    return -7;
}

static void *exit_early(void *argument)
{
    pthread_exit(argument);
}

EXPORT void leave_thread(void)
{
    volatile pid_t tid = 0;
    pthread_t thread;

    REQUIRE(pthread_create(&thread, NULL, sleep_for_ever, (void *)&tid) == 0);
    wait_until_asleep(&tid);
}

EXPORT void join_threads(void)
{
    pthread_t thread;
    void *result;
    int number;

    REQUIRE(pthread_create(&thread, NULL, do_nothing, &thread) == 0);
    REQUIRE(pthread_join(thread, &result) == 0 && result == &thread);
    REQUIRE(pthread_create(&thread, NULL, exit_early, NULL) == 0);
    REQUIRE(pthread_join(thread, NULL) == 0);
    REQUIRE(thrd_create(&thread, return_minus_seven, NULL) == thrd_success);
    REQUIRE(thrd_join(thread, &number) == thrd_success && number == -7);
}

EXPORT void leave_thread_unjoined(void)
{
    pthread_t thread;

    REQUIRE(pthread_create(&thread, NULL, do_nothing, NULL) == 0);
    for (clockid_t clock; pthread_getcpuclockid(thread, &clock) == 0;)
        usleep(1000);
}

static void forget_value(void *value)
{
    (void)value;
}

EXPORT void leave_key(void)
{
    pthread_key_t key;

    REQUIRE(pthread_key_create(&key, forget_value) == 0);
    REQUIRE(pthread_setspecific(key, &key) == 0);
}

static void tick(union sigval value)
{
    (void)value;
}

EXPORT void leave_timer(void)
{
    struct sigevent event = { .sigev_notify = SIGEV_THREAD, .sigev_notify_function = tick };
    timer_t timer;

    REQUIRE(timer_create(CLOCK_MONOTONIC, &event, &timer) == 0);
}

static void handle_signal(int number)
{
    (void)number;
}

EXPORT void leave_handler(void)
{
    REQUIRE(signal(SIGUSR1, handle_signal) != SIG_ERR);
}

static void say_goodbye(int status, void *argument)
{
    (void)status, (void)argument;
}

EXPORT void leave_on_exit(void)
{
    on_exit(say_goodbye, NULL);
}

EXPORT void leave_variable(void)
{
    static char entry[] = "PLUGIN_TOKEN=secret";

    putenv(entry);
}

static char spare_room[65536];

EXPORT void leave_buffer(void)
{
    REQUIRE(setvbuf(stdin, spare_room, _IOFBF, sizeof spare_room) == 0);
}

EXPORT void leave_signal_stack(void)
{
    REQUIRE(sigaltstack(&(stack_t){ spare_room, 0, sizeof spare_room }, NULL) == 0);
}

static ssize_t read_nothing(void *cookie, char *bytes, size_t size)
{
    (void)cookie, (void)bytes, (void)size;
    return 0;
}

EXPORT FILE *leave_cookie_stream(void)
{
    return fopencookie(NULL, "r", (cookie_io_functions_t){ .read = read_nothing });
}

static void *end_with_signal_stack(void *unused)
{
    leave_signal_stack();
    return unused;
}

EXPORT void lend_and_take_back(void)
{
    FILE *file = fopen("/dev/null", "r");
    pthread_t thread;

    setbuf(file, spare_room);
    REQUIRE(fclose(file) == 0 && fclose(leave_cookie_stream()) == 0);
    leave_buffer();
    REQUIRE(setvbuf(stdin, NULL, _IONBF, 0) == 0);
    leave_signal_stack();
    REQUIRE(sigaltstack(&(stack_t){ spare_room, SS_DISABLE, 0 }, NULL) == 0);
    REQUIRE(pthread_create(&thread, NULL, end_with_signal_stack, NULL) == 0);
    REQUIRE(pthread_join(thread, NULL) == 0);
}

static void clean_up(void)
{
    free(kept);
}

EXPORT void take_everything_back(void)
{
    struct sigaction old;
    timer_t timer;

    sigaction(SIGUSR1, &(struct sigaction){ .sa_handler = handle_signal }, &old);
    sigaction(SIGUSR1, &old, NULL);
    sigaction(SIGUSR2, &(struct sigaction){ .sa_handler = handle_signal, .sa_flags = SA_RESETHAND },
              NULL);
    REQUIRE(raise(SIGUSR2) == 0);
    leave_variable();
    unsetenv("PLUGIN_TOKEN");
    REQUIRE(timer_create(CLOCK_MONOTONIC, NULL, &timer) == 0 && timer_delete(timer) == 0);
    keep_in_static();
    REQUIRE(atexit(clean_up) == 0);
}

/* The second load's blocks take the addresses of whatever the first one's handlers needed. */
EXPORT void lose_after_exit_handlers(void)
{
    if (!getenv("REGISTERED")) {
        for (int i = 0; i < 20; i++)
            REQUIRE(atexit(clean_up) == 0);
        setenv("REGISTERED", "1", 1);
        return;
    }
    for (int i = 0; i < 20000; i++) {
        kept = malloc(200);
        free(kept);
    }
    for (int i = 0; i < 20000; i++)
        ESCAPE(malloc(2 * sizeof(void *)));
}

/* These fill libc's caches, which stay. */
EXPORT void use_libc(void)
{
    const time_t now = time(NULL);

    printf("%s%s\n", ctime(&now), strerror(12345));
}

EXPORT void miss_a_library(void)
{
    REQUIRE(!dlopen("libabsent.so", RTLD_NOW));
}

EXPORT void free_twice(void)
{
    keep_in_static();
    free(kept);
    free(kept);
}

EXPORT void crash_on_third_load(void)
{
    const char *marks = getenv("LOADS");

    if (marks && strlen(marks) == 2)
        abort();
    setenv("LOADS", marks ? "xx" : "x", 1);
}
