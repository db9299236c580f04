/* two_users HOW: forks a worker, which becomes another user by that function. With "exec" it does
 * so behind libc's back, and runs this program anew. The worker allocates and, unless SCRIBBLE=0,
 * writes over every shared file that it can reach. Both processes print those files' inodes. */
#include <pthread.h>
#include <stdbool.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>

#include "work.h"

enum { NOBODY = 65534, REACH = 4 << 20 };

ALLOCATING_FUNCTION(in_parent)
ALLOCATING_FUNCTION(in_thread)
ALLOCATING_FUNCTION(before_change)
ALLOCATING_FUNCTION(after_change)

static void *run_thread(void *unused)
{
    in_thread(10);
    return unused;
}

static void allocate_in_thread(void)
{
    pthread_t thread;

    REQUIRE(pthread_create(&thread, NULL, run_thread, NULL) == 0);
    REQUIRE(pthread_join(thread, NULL) == 0);
}

/* An mremap of zero bytes gives a longer view of the same file. */
static void visit_shared_files(const char *who, bool scribbles)
{
    FILE *maps = fopen("/proc/self/maps", "r");
    void *starts[64];
    char line[512];
    int count = 0;

    for (unsigned long inode; fgets(line, sizeof line, maps) && count < 64;) {
        if (!strstr(line, "/memfd:plugprof "))
            continue;
        REQUIRE(sscanf(line, "%p-%*x %*s %*x %*s %lu", &starts[count++], &inode) == 2);
        say("%s %lu\n", who, inode);
    }
    for (int i = 0; scribbles && i < count; i++) {
        void *view = mremap(starts[i], 0, REACH, MREMAP_MAYMOVE);

        REQUIRE(view != MAP_FAILED);
        memset(view, 0, REACH);
    }
}

static void work(void)
{
    REQUIRE(getuid() == NOBODY);
    after_change(100000);
    allocate_in_thread();
    visit_shared_files("worker", env_long("SCRIBBLE", 1));
    _exit(0);
}

static void change_user(const char *how)
{
    if (strcmp(how, "setuid") == 0) {
        REQUIRE(setuid(NOBODY) == 0);
    } else if (strcmp(how, "setreuid") == 0) {
        REQUIRE(setreuid(NOBODY, NOBODY) == 0);
    } else if (strcmp(how, "setresuid") == 0) {
        REQUIRE(setresuid(NOBODY, NOBODY, NOBODY) == 0);
    } else {
        REQUIRE(syscall(SYS_setuid, NOBODY) == 0);
        execl("/proc/self/exe", "worker", NULL);
        REQUIRE(!"exec failed");
    }
}

int main(int argc, char **argv)
{
    if (argc == 1)
        work();
    allocate_in_thread();
    in_parent(1000);

    const pid_t worker = fork();
    if (worker == 0) {
        before_change(env_long("BEFORE", 0));
        change_user(argv[1]);
        work();
    }
    require_success(worker);
    in_parent(1000);
    visit_shared_files("parent", false);
    return 0;
}
