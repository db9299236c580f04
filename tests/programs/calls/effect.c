/* An audio effect in the format that a macro names, or in LV2. One block in 100
 * does what FAULT names. */
#include <dlfcn.h>
#include <fcntl.h>
#include <ladspa.h>
#include <lv2/core/lv2.h>
#include <poll.h>
#include <pthread.h>
#include <semaphore.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>

#include "calls/clap.h"
#include "calls/formats.h"
#include "specimen.h"

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static pthread_rwlock_t table_lock = PTHREAD_RWLOCK_INITIALIZER;
static sem_t semaphore;
static int log_file;
static FILE *log_stream;
static void (*fault)(void);
static long blocks;
#ifdef PRINTS_TIMES
static int64_t inner_times[1000];
#endif

static int64_t now(void)
{
    struct timespec time;

    clock_gettime(CLOCK_MONOTONIC, &time);
    return (int64_t)time.tv_sec * 1000000000 + time.tv_nsec;
}

#define FAULT(name, ...)                   \
    EXPORT FRAME void name(void)           \
    {                                      \
        __VA_ARGS__;                       \
        __asm__ volatile("" ::: "memory"); \
    }

FAULT(rebuild_table, SPIN_MS(20))
FAULT(grow_history, void *block = malloc(4000); ESCAPE(block); free(block))
FAULT(read_parameters, pthread_mutex_lock(&mutex); pthread_mutex_unlock(&mutex))
FAULT(read_table, pthread_rwlock_rdlock(&table_lock); pthread_rwlock_unlock(&table_lock))
FAULT(take_token, sem_post(&semaphore); sem_wait(&semaphore))
FAULT(wait_for_disk, usleep(20000))
FAULT(log_level, REQUIRE(write(log_file, "x", 1) == 1))
FAULT(print_level, (void)fwrite("level", 5, 1, log_stream))
FAULT(look_for_input, poll(NULL, 0, 0))
FAULT(load_preset, dlclose(dlopen("libc.so.6", RTLD_NOW)))
FAULT(call_kernel, syscall(SYS_getppid))
FAULT(touch_pages,
      char *pages = mmap(NULL, 1 << 20, PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
      memset(pages, 1, 1 << 20); ESCAPE(pages); munmap(pages, 1 << 20))
FAULT(try_politely, if (pthread_mutex_trylock(&mutex) == 0) pthread_mutex_unlock(&mutex);
      sem_post(&semaphore); sem_trywait(&semaphore); now(); free(NULL))

static FRAME void filter(void)
{
    SPIN(2000);
}

static inline __attribute__((always_inline)) void process_block(void)
{
    filter();
    if (++blocks % 100 == 0 && fault)
        fault();
}

__attribute__((constructor)) static void set_up(void)
{
    Dl_info self;

    sem_init(&semaphore, 0, 0);
    log_stream = fopen("/dev/null", "w");
    log_file = fileno(log_stream);
    dladdr((void *)set_up, &self);

    void *handle = dlopen(self.dli_fname, RTLD_NOW | RTLD_NOLOAD);
    fault = getenv("FAULT") ? (void (*)(void))dlsym(handle, getenv("FAULT")) : NULL;
    dlclose(handle);
}

__attribute__((destructor)) static void tear_down(void)
{
    (void)fclose(log_stream);
#ifdef PRINTS_TIMES
    for (size_t i = 0; i < sizeof inner_times / sizeof *inner_times; i++)
        printf("inside:%lld\n", (long long)inner_times[i]);
#endif
}

__attribute__((unused)) static void run_ladspa(LADSPA_Handle instance, unsigned long frames)
{
    (void)instance, (void)frames;
    process_block();
    ESCAPE(1);
}

__attribute__((unused)) static void run_lv2(LV2_Handle instance, uint32_t frames)
{
    (void)instance, (void)frames;
#ifdef PRINTS_TIMES
    const int64_t start = now();

    process_block();
    inner_times[(blocks - 1) % 1000] = now() - start;
#else
    process_block();
#endif
    ESCAPE(2);
}

__attribute__((unused)) static int32_t process_clap(const ClapPlugin *plugin, const void *process)
{
    (void)plugin, (void)process;
    process_block();
    return 1;
}

#if defined(LADSPA)
EXPORT const LADSPA_Descriptor *ladspa_descriptor(unsigned long index)
{
    static const LADSPA_Descriptor descriptor = { .Label = "effect", .run = run_ladspa };

    return index ? NULL : &descriptor;
}
#elif defined(DSSI)
static void run_synth(LADSPA_Handle instance, unsigned long frames, void *events,
                      unsigned long count)
{
    (void)instance, (void)frames, (void)events, (void)count;
    process_block();
}

EXPORT const DssiDescriptor *dssi_descriptor(unsigned long index)
{
    static const LADSPA_Descriptor base = { .Label = "effect", .run = run_ladspa };
    static const DssiDescriptor descriptor = { 1, &base, .run_synth = run_synth };

    return index ? NULL : &descriptor;
}
#elif defined(VST2)
static void process_replacing(Vst2Effect *effect, float **in, float **out, int32_t frames)
{
    (void)effect, (void)in, (void)out, (void)frames;
    process_block();
}

EXPORT Vst2Effect *VSTPluginMain(void *host)
{
    static Vst2Effect effect = { .magic = 0x56737450 };

    (void)host;
    effect.process_replacing = process_replacing;
    return &effect;
}
#elif defined(VST3)
static int32_t process_vst3(void *object, void *data)
{
    (void)object, (void)data;
    process_block();
    return 0;
}

static int32_t query_interface(void *object, const char *id, void **result)
{
    static const Vst3Processor table = { .process = process_vst3 }, *processor = &table;

    *result = memcmp(id, VST3_PROCESSOR, 16) == 0 ? &processor : object;
    return 0;
}

static int32_t create_instance(void *object, const char *class_id, const char *id, void **result)
{
    static const Vst3Unknown table = { .query_interface = query_interface }, *component = &table;

    (void)object, (void)class_id, (void)id;
    *result = &component;
    return 0;
}

EXPORT void *GetPluginFactory(void)
{
    static const Vst3Factory table = { .create_instance = create_instance }, *factory = &table;

    return &factory;
}
#elif defined(CLAP)
static const ClapPlugin *create(const ClapFactory *factory, const void *host, const char *id)
{
    static ClapPlugin plugin;

    (void)factory, (void)host, (void)id;
    plugin.process = process_clap;
    return &plugin;
}

static const void *get_factory(const char *id)
{
    static const ClapFactory factory = { .create_plugin = create };

    return strcmp(id, "clap.plugin-factory") == 0 ? &factory : NULL;
}

EXPORT const ClapEntry clap_entry = { { 1, 2, 0 }, .get_factory = get_factory };
#else
#ifdef WRAPPED
static void (*volatile wrapped)(LV2_Handle, uint32_t) = run_lv2;

/* A jump, when built with -foptimize-sibling-calls. */
static void run_wrapper(LV2_Handle instance, uint32_t frames)
{
    wrapped(instance, frames);
}
#define run_lv2 run_wrapper
#endif

EXPORT const LV2_Descriptor *lv2_descriptor(uint32_t index)
{
    static const LV2_Descriptor descriptor = { .URI = "urn:test:effect", .run = run_lv2 };

    return index ? NULL : &descriptor;
}
#endif
