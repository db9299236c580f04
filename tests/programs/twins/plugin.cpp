/* Each exported function makes one mistake. With TIDY=1 in the environment it is the clean twin: it
 * does the same, and takes it back in time. */
#include <cstring>
#include <dlfcn.h>
#include <exception>
#include <fcntl.h>
#include <pthread.h>
#include <semaphore.h>
#ifndef _WIN32
#include <linux/openat2.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <syslog.h>
#endif

#include "twins/host.h"

static void (*undo)();
static void *volatile kept;
static int descriptor;
static pthread_key_t key;
static sem_t started, finish;

static bool is_tidy()
{
    return env_long("TIDY", 0);
}

__attribute__((destructor)) static void tidy_up()
{
    if (undo && is_tidy())
        undo();
}

extern "C" {
static void on_idle()
{
    say("idle\n");
}

static void wait_for_work()
{
    sem_post(&started);
    sem_wait(&finish);
    ESCAPE(&finish);
}
}

namespace
{
struct Gain : Filter {
    int apply(int sample) override
    {
        return 2 * sample;
    }
};
} // namespace

EXPORT void leave_callback()
{
    host_set_callback(on_idle);
    undo = [] { host_set_callback(nullptr); };
}

EXPORT void leave_listener()
{
    host_set_listener(on_idle);
    undo = [] { host_set_listener(nullptr); };
}

EXPORT void leave_first_listener()
{
    host_set_first_listener(on_idle);
    undo = [] { host_set_first_listener(nullptr); };
}

EXPORT void leave_name()
{
    host_set_name("the plugin's name");
    undo = [] { host_set_name(nullptr); };
}

EXPORT void leave_object()
{
    host_set_filter(new Gain);
    undo = [] { host_set_filter(nullptr); };
}

EXPORT void leave_terminate_handler()
{
    std::set_terminate(on_idle);
    undo = [] { std::set_terminate(nullptr); };
}

EXPORT void leave_job()
{
    host_start_job(wait_for_work);
    sem_wait(&started);
    usleep(50000); /* until it is asleep */
    undo = [] { sem_post(&finish), host_await_job(); };
}

EXPORT void leave_handle()
{
    kept = dlopen(getenv("BACKEND"), RTLD_NOW);
    undo = [] { dlclose(kept); };
}

#ifndef _WIN32
/* Without LOG_NDELAY this opens no socket. */
EXPORT void leave_syslog_tag()
{
    openlog("the plugin's tag", 0, LOG_USER);
    undo = closelog;
}

EXPORT void open_itself()
{
    Dl_info self;

    dladdr((void *)on_idle, &self);
    kept = dlopen(self.dli_fname, RTLD_NOW);
    if (is_tidy())
        dlclose(kept);
}

static void keep_descriptor(long number)
{
    REQUIRE(number >= 0);
    descriptor = (int)number;
    undo = [] { close(descriptor); };
}

EXPORT void leave_pidfd()
{
    keep_descriptor(syscall(SYS_pidfd_open, getpid(), 0));
}

EXPORT void leave_openat2()
{
    const open_how how = {};

    keep_descriptor(syscall(__NR_openat2, AT_FDCWD, "/dev/null", &how, sizeof how));
}

EXPORT void leave_received_descriptor()
{
    alignas(cmsghdr) char control[CMSG_SPACE(sizeof(int))] = {}, byte = 0;
    iovec data = { &byte, 1 };
    msghdr message = { nullptr, 0, &data, 1, control, sizeof control, 0 };
    cmsghdr *header = CMSG_FIRSTHDR(&message);
    int pair[2], received;

    *header = { CMSG_LEN(sizeof(int)), SOL_SOCKET, SCM_RIGHTS };
    REQUIRE(socketpair(AF_UNIX, SOCK_DGRAM, 0, pair) == 0 && sendmsg(pair[0], &message, 0) == 1);
    REQUIRE(recvmsg(pair[1], &message, 0) == 1);
    memcpy(&received, CMSG_DATA(header), sizeof received);
    close(pair[0]);
    close(pair[1]);
    keep_descriptor(received);
}

/* The key is deleted either way, and so its destructor never runs. */
EXPORT void leave_value_of_key()
{
    pthread_key_create(&key, free);
    pthread_setspecific(key, malloc(1234));
    if (is_tidy())
        free(pthread_getspecific(key));
    pthread_key_delete(key);
}
#endif

EXPORT void hand_over_block()
{
    host_hold(is_tidy() ? nullptr : malloc(300));
}

EXPORT void lose_block()
{
    void *volatile block = malloc(500);

    if (is_tidy())
        free(block);
}

EXPORT void add_to_list()
{
    void **link = (void **)malloc(400);

    if (is_tidy())
        free(kept);
    *link = is_tidy() ? nullptr : kept;
    kept = link;
}

/* A jump to calloc, when built with -foptimize-sibling-calls. */
EXPORT void *make_instance()
{
    return calloc(1, 700);
}
