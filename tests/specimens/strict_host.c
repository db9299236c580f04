/* A plugin host that tolerates nothing.
 *
 * Loads every *.so of a directory in name order and calls its
 * `void plugin_main(void)`.  Any signal ends the process, and so does any
 * interrupted system call in a watcher thread (epoll_wait also fails with EINTR
 * after a ptrace stop, with no handler involved).
 *
 * Exit status: 0 done, 1 a plugin did not load, 2 usage, 98 EINTR, 99 signal.
 */
#define _GNU_SOURCE
#include <dirent.h>
#include <dlfcn.h>
#include <errno.h>
#include <limits.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <string.h>
#include <sys/epoll.h>

#include "host_api.h"
#include "specimen.h"

enum { EXIT_LOAD = 1, EXIT_USAGE = 2, EXIT_EINTR = 98, EXIT_SIGNAL = 99 };
enum { MAX_THREADS = 64, MAX_KEPT = 4096, MAX_FD_TO_CLOSE = 65536 };

struct options {
    long threads; /* 0: call plugin_main on the main thread */
    long rounds;
    long work_ms;
    bool unload, keep_last, close_fds, plain, verbose;
    const char *directory;
};

/* Blocks owned by the host */

static pthread_mutex_t kept_lock = PTHREAD_MUTEX_INITIALIZER;
static void *kept[MAX_KEPT];

static void replace_kept(void *old_block, void *new_block)
{
    size_t slot = 0;

    pthread_mutex_lock(&kept_lock);
    while (slot < MAX_KEPT && kept[slot] != old_block)
        slot++;
    REQUIRE(slot < MAX_KEPT);
    kept[slot] = new_block;
    pthread_mutex_unlock(&kept_lock);
}

void host_keep(void *block)
{
    replace_kept(NULL, block);
}

void host_release(void *block)
{
    replace_kept(block, NULL);
    free(block);
}

/* Intolerance */

static void die_of_signal(int number)
{
    char line[] = "strict_host: got signal 00\n";

    line[sizeof line - 4] = (char)('0' + number / 10);
    line[sizeof line - 3] = (char)('0' + number % 10);
    ssize_t ignored = write(STDERR_FILENO, line, sizeof line - 1);
    (void)ignored;
    _exit(EXIT_SIGNAL);
}

static void catch_every_signal(void)
{
    struct sigaction action = { .sa_handler = die_of_signal };
    sigset_t none;

    /* Fails for SIGKILL, SIGSTOP and the two that the C library reserves. */
    for (int number = 1; number <= SIGRTMAX; number++)
        sigaction(number, &action, NULL);
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, NULL);
}

static atomic_bool watcher_stop;

static void check_wait(int result, const char *call)
{
    if (result < 0 && errno == EINTR) {
        dprintf(STDERR_FILENO, "strict_host: EINTR in %s\n", call);
        _exit(EXIT_EINTR);
    }
    REQUIRE(result == 0);
}

static void *watch_for_eintr(void *epoll_fd)
{
    const struct timespec nap = { .tv_nsec = 1000000 };
    struct epoll_event event;

    while (!atomic_load(&watcher_stop)) {
        check_wait(epoll_wait(*(int *)epoll_fd, &event, 1, 4), "epoll_wait");
        check_wait(nanosleep(&nap, NULL), "nanosleep");
    }
    return NULL;
}

/* What a daemon does at start, including to descriptors it never opened. */
static void close_inherited_fds(void)
{
    long limit = sysconf(_SC_OPEN_MAX);

    if (limit < 0 || limit > MAX_FD_TO_CLOSE)
        limit = MAX_FD_TO_CLOSE;
    for (int fd = 3; fd < limit; fd++)
        close(fd);
}

/* Running plugins */

static FRAME void host_work(long ms)
{
    SPIN_MS(ms);
}

static FRAME void *call_plugin(void *entry)
{
    ((void (*)(void))entry)();
    return NULL;
}

static void call_in_threads(void *entry, long count)
{
    pthread_t threads[MAX_THREADS];

    for (long i = 0; i < count; i++)
        REQUIRE(pthread_create(&threads[i], NULL, call_plugin, entry) == 0);
    for (long i = 0; i < count; i++)
        pthread_join(threads[i], NULL);
}

static void report_residence(const char *path)
{
    void *handle = dlopen(path, RTLD_LAZY | RTLD_NOLOAD);

    say("strict_host: %s %s\n", path, handle ? "STILL LOADED" : "unloaded");
    if (handle)
        dlclose(handle);
}

static bool run_plugin(const char *path, bool is_last, const struct options *options)
{
    void *handle = dlopen(path, RTLD_NOW | RTLD_LOCAL);
    void *entry = handle ? dlsym(handle, "plugin_main") : NULL;

    if (!entry) {
        fprintf(stderr, "strict_host: %s\n", dlerror());
        if (handle)
            dlclose(handle);
        return false;
    }
    if (options->verbose)
        say("strict_host: %s plugin_main at %p\n", path, entry);

    if (options->threads > 0)
        call_in_threads(entry, options->threads);
    else
        call_plugin(entry);

    if (options->unload && !(options->keep_last && is_last)) {
        REQUIRE(dlclose(handle) == 0);
        if (options->verbose)
            report_residence(path);
    }
    return true;
}

static int is_plugin(const struct dirent *entry)
{
    const char *dot = strrchr(entry->d_name, '.');

    return dot && strcmp(dot, ".so") == 0;
}

static bool run_directory(const struct options *options)
{
    struct dirent **entries;
    int count = scandir(options->directory, &entries, is_plugin, alphasort);
    bool ok = true;

    if (count < 0) {
        perror(options->directory);
        return false;
    }
    for (int i = 0; i < count; i++) {
        char path[PATH_MAX];

        snprintf(path, sizeof path, "%s/%s", options->directory, entries[i]->d_name);
        ok &= run_plugin(path, i == count - 1, options);
        free(entries[i]);
    }
    free(entries);
    return ok;
}

/* Command line */

static _Noreturn void usage(void)
{
    fputs("usage: strict_host [-ckpuv] [-r ROUNDS] [-t THREADS] [-w MS] DIRECTORY\n"
          "  -c  close every descriptor above 2 at start\n"
          "  -k  with -u, leave the directory's last plugin loaded\n"
          "  -p  be a plain host: no signal handlers, no EINTR watcher\n"
          "  -u  dlclose each plugin after running it\n"
          "  -v  print load addresses, and whether dlclose really unloaded\n"
          "  -r  go through the directory this many times (1)\n"
          "  -t  call plugin_main in this many new threads (0: the main thread)\n"
          "  -w  CPU milliseconds of the host's own work per round (200)\n",
          stderr);
    exit(EXIT_USAGE);
}

static long parse_count(const char *text, long max)
{
    char *end;
    long value = strtol(text, &end, 10);

    if (end == text || *end || value < 0 || value > max)
        usage();
    return value;
}

static struct options parse_options(int argc, char **argv)
{
    struct options options = { .rounds = 1, .work_ms = 200 };

    for (int flag; (flag = getopt(argc, argv, "ckpuvr:t:w:")) != -1;) {
        switch (flag) {
        case 'c':
            options.close_fds = true;
            break;
        case 'k':
            options.keep_last = true;
            break;
        case 'p':
            options.plain = true;
            break;
        case 'u':
            options.unload = true;
            break;
        case 'v':
            options.verbose = true;
            break;
        case 'r':
            options.rounds = parse_count(optarg, INT_MAX);
            break;
        case 't':
            options.threads = parse_count(optarg, MAX_THREADS);
            break;
        case 'w':
            options.work_ms = parse_count(optarg, INT_MAX);
            break;
        default:
            usage();
        }
    }
    if (optind != argc - 1)
        usage();
    options.directory = argv[optind];
    return options;
}

int main(int argc, char **argv)
{
    const struct options options = parse_options(argc, argv);
    pthread_t watcher;
    int epoll_fd = -1;
    bool ok = true;

    if (options.close_fds)
        close_inherited_fds();
    if (!options.plain) {
        catch_every_signal();
        epoll_fd = epoll_create1(EPOLL_CLOEXEC);
        REQUIRE(epoll_fd >= 0);
        REQUIRE(pthread_create(&watcher, NULL, watch_for_eintr, &epoll_fd) == 0);
    }

    for (long round = 0; ok && round < options.rounds; round++) {
        host_work(options.work_ms);
        ok = run_directory(&options);
    }

    if (!options.plain) {
        atomic_store(&watcher_stop, true);
        pthread_join(watcher, NULL);
        close(epoll_fd);
    }
    if (!ok)
        return EXIT_LOAD;
    say("strict_host: done\n");
    return 0;
}
