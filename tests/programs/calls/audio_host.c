/* audio_host PLUGIN: has a LADSPA, LV2 or CLAP plugin process 1,000 blocks. It prints the time of
 * each call by its own clock, which therefore includes a little more than the call. */
#include <dlfcn.h>
#include <ladspa.h>
#include <lv2/core/lv2.h>

#include "calls/clap.h"
#include "specimen.h"

enum { BLOCKS = 1000 };

static long long now(void)
{
    struct timespec time;

    clock_gettime(CLOCK_MONOTONIC, &time);
    return (long long)time.tv_sec * 1000000000 + time.tv_nsec;
}

int main(int argc, char **argv)
{
    static long long times[BLOCKS];
    void *library = dlopen(argv[argc - 1], RTLD_NOW);

    REQUIRE(library);

    const LADSPA_Descriptor_Function ladspa = dlsym(library, "ladspa_descriptor");
    const LV2_Descriptor_Function lv2 = dlsym(library, "lv2_descriptor");
    const ClapEntry *entry = dlsym(library, "clap_entry");
    const ClapFactory *factory = entry ? entry->get_factory("clap.plugin-factory") : NULL;
    const ClapPlugin *clap = factory ? factory->create_plugin(factory, NULL, "effect") : NULL;
    const LADSPA_Descriptor *old = ladspa ? ladspa(0) : NULL;
    const LV2_Descriptor *new = lv2 ? lv2(0) : NULL;

    for (int i = 0; i < BLOCKS; i++) {
        times[i] = -now();
        if (old)
            old->run(NULL, 128);
        else if (new)
            new->run(NULL, 128);
        else if (clap)
            clap->process(clap, NULL);
        times[i] += now();
    }
    for (int i = 0; i < BLOCKS; i++)
        say("%lld\n", times[i]);
    return dlclose(library);
}
