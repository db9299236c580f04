/* usage: host SCENE PLUGIN [FUNCTION | OTHER_PLUGIN]
 *
 * Each scene loads the plugin, treats it or what it makes in one way, and mostly unloads it. */
#include <dlfcn.h>
#include <link.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <malloc.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stddef.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include "specimen.h"

enum { LOADS = 3, BUSY_THREADS = 3, SLOTS = 64 };

static const char *path, *argument;
static void *plugin;
static void *volatile kept;
static void *volatile host_cursor; /* begins like the name of the program */
static atomic_bool stop;

static void load(int flags)
{
    plugin = dlopen(path, RTLD_NOW | flags);
    REQUIRE(plugin);
}

static void unload(void)
{
    REQUIRE(dlclose(plugin) == 0);
}

static FRAME void *call(const char *name)
{
    void *(*function)(void) = (void *(*)(void))dlsym(plugin, name);

    REQUIRE(function);
    return function();
}

static FRAME void run(void)
{
    ((void (*)(void))dlsym(plugin, argument))();
}

static void cycles(void)
{
    for (int i = 0; i < LOADS; i++) {
        load(0);
        run();
        unload();
    }
}

static void only_loading(void)
{
    for (int i = 0; i < LOADS; i++) {
        load(0);
        unload();
    }
}

static void deep_bound(void)
{
    load(RTLD_DEEPBIND);
    run();
    unload();
}

static void never_unloading(void)
{
    load(0);
    run();
}

static void leaving_quickly(void)
{
    never_unloading();
    _exit(0);
}

static void running_another_program(void)
{
    never_unloading();
    execl("/bin/true", "true", NULL);
}

static void *run_and_wait(void *barrier)
{
    run();
    pthread_barrier_wait(barrier);
    pthread_barrier_wait(barrier);
    return NULL;
}

static void ending_a_thread_after(void)
{
    pthread_barrier_t barrier;
    pthread_t thread;

    load(0);
    pthread_barrier_init(&barrier, NULL, 2);
    REQUIRE(pthread_create(&thread, NULL, run_and_wait, &barrier) == 0);
    pthread_barrier_wait(&barrier);
    unload();
    pthread_barrier_wait(&barrier);
    pthread_join(thread, NULL);
}

static void *outlive_main(void *main_thread)
{
    pthread_join((pthread_t)main_thread, NULL);
    cycles();
    exit(0);
}

static void without_main_thread(void)
{
    pthread_t thread;

    REQUIRE(pthread_create(&thread, NULL, outlive_main, (void *)pthread_self()) == 0);
    pthread_exit(NULL);
}

static void *churn(void *unused)
{
    void *blocks[SLOTS] = { NULL };

    for (unsigned i = 0; !stop; i++)
        blocks[i % SLOTS] = realloc(blocks[i % SLOTS], 1 + i * 37 % 3000);
    for (unsigned i = 0; i < SLOTS; i++)
        free(blocks[i]);
    return unused;
}

static void busy(void)
{
    pthread_t threads[BUSY_THREADS];

    for (int i = 0; i < BUSY_THREADS; i++)
        REQUIRE(pthread_create(&threads[i], NULL, churn, NULL) == 0);
    cycles();
    stop = true;
    for (int i = 0; i < BUSY_THREADS; i++)
        pthread_join(threads[i], NULL);
}

/* The only pointer to the plugin's block moves from block to block, until the process ends. */
static void *juggle(void *unused)
{
    for (unsigned i = 0;; i++)
        kept = realloc(kept, i % 2 ? 40 : 4000);
    return unused;
}

static void juggling(void)
{
    pthread_t thread;

    load(0);
    kept = malloc(sizeof(void *));
    *(void **)kept = call("make_block");
    REQUIRE(pthread_create(&thread, NULL, juggle, NULL) == 0);
    unload();
}

static void holding_in_a_block(void)
{
    load(0);
    kept = malloc(sizeof(void *));
    *(void **)kept = call("make_block");
    unload();
}

static void holding_in_shared_memory(void)
{
    void **shared = mmap(NULL, 1 << 30, PROT_READ | PROT_WRITE,
                         MAP_SHARED | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);

    load(0);
    shared[1 << 20] = call("make_block");
    unload();
}

static void holding_where_forks_do_not_see(void)
{
    const int advice[] = { MADV_DONTFORK, MADV_WIPEONFORK };

    load(0);
    for (int i = 0; i < 2; i++) {
        void **page = mmap(NULL, 4096, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

        REQUIRE(madvise(page, 4096, advice[i]) == 0);
        *page = call("make_block");
    }
    unload();
}

static void holding_in_its_own_break(void)
{
    load(0);

    void **area = sbrk(4096);
    *area = call("make_block");
    for (int i = 0; i < 10; i++)
        kept = malloc(60000);
    unload();
}

static void holding_a_mapping(void)
{
    load(0);
    kept = call("make_mapping");
    unload();
}

static void holding_the_middle(void)
{
    load(0);
    kept = (char *)call("make_block") + 100;
    unload();
}

static void holding_on_the_stack(void)
{
    load(0);

    void *block = call("make_block");
    unload();
    ESCAPE(block);
}

static void releasing_later(void)
{
    load(0);

    volatile uintptr_t disguised = ~(uintptr_t)call("make_block");
    const int fd = ((int (*)(void))dlsym(plugin, "make_descriptor"))();
    unload();
    free((void *)~disguised);
    close(fd);
}

/* The other plugin takes the block into its static `slot`. */
static void passing_to_another(void)
{
    void *other = dlopen(argument, RTLD_NOW);

    load(0);
    *(void **)dlsym(other, "slot") = call("make_block");
    unload();
    if (!getenv("KEEP_OTHER"))
        dlclose(other);
}

static void passing_to_a_thread_local(void)
{
    void (*keep)(void *) = (void (*)(void *))dlsym(dlopen(argument, RTLD_NOW), "keep_in_thread");

    load(0);
    keep(call("make_block"));
    unload();
}

/* Like a hash that happens to equal an address: in the spare end of the loader's copy of a name. */
static void matching_a_number_of_the_loader(void)
{
    char name[4096] = "/";

    while ((strlen(name) + strlen(argument) + 1) % 16 != 13)
        name[strlen(name)] = '/';

    const struct link_map *other = dlopen(strncat(name, argument, 4000), RTLD_NOW);
    void **end = (void **)(other->l_name + malloc_usable_size(other->l_name));

    REQUIRE((char *)&end[-1] > strchr(other->l_name, 0));
    load(0);
    end[-1] = call("make_block");
    unload();
}

static void holding_in_a_named_static(void)
{
    load(0);
    host_cursor = (char *)call("make_block") + 100;
    unload();
}

static void two_handles(void)
{
    load(0);
    load(0);
    unload();
    unload();
}

static void with_nodelete(void)
{
    load(RTLD_NODELETE);
    unload();
}

static void closing_before_its_user(void)
{
    load(0);
    REQUIRE(dlopen(argument, RTLD_NOW));
    unload();
}

static void forking(void)
{
    int status;

    load(0);
    if (fork() == 0) {
        unload();
        _exit(0);
    }
    REQUIRE(wait(&status) > 0 && status == 0);
    unload();
}

static void forbidding_clone(void)
{
    struct sock_filter rules[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_clone, 0, 1),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_KILL_PROCESS),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
    };

    REQUIRE(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0);
    REQUIRE(prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &(struct sock_fprog){ 4, rules }) == 0);
    holding_in_a_block();
}

static void *wait_for_ever(void *unused)
{
    pause();
    return unused;
}

static void forbidding_clone_among_threads(void)
{
    pthread_t thread;

    REQUIRE(pthread_create(&thread, NULL, wait_for_ever, NULL) == 0);
    forbidding_clone();
}

/* clang-format off */
#define SCENE(name) { #name, name }
static const struct { const char *name; void (*play)(void); } scenes[] = {
    SCENE(cycles), SCENE(deep_bound), SCENE(never_unloading), SCENE(leaving_quickly),
    SCENE(running_another_program), SCENE(ending_a_thread_after), SCENE(busy), SCENE(juggling),
    SCENE(holding_in_a_block), SCENE(holding_in_shared_memory), SCENE(holding_a_mapping),
    SCENE(holding_the_middle), SCENE(holding_on_the_stack), SCENE(releasing_later),
    SCENE(passing_to_another), SCENE(two_handles), SCENE(with_nodelete),
    SCENE(closing_before_its_user), SCENE(forking), SCENE(forbidding_clone), SCENE(only_loading),
    SCENE(without_main_thread), SCENE(holding_where_forks_do_not_see),
    SCENE(holding_in_its_own_break), SCENE(passing_to_a_thread_local),
    SCENE(matching_a_number_of_the_loader), SCENE(holding_in_a_named_static),
    SCENE(forbidding_clone_among_threads),
};
/* clang-format on */

int main(int argc, char **argv)
{
    REQUIRE(argc >= 3);
    path = argv[2];
    argument = argv[3];
    for (size_t i = 0; i < sizeof scenes / sizeof *scenes; i++) {
        if (strcmp(argv[1], scenes[i].name) == 0) {
            scenes[i].play();
            return 0;
        }
    }
    return 2;
}
