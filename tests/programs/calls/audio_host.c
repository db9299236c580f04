/* audio_host [OTHER...] PLUGIN: has a plugin of any format process 1,000 blocks. It prints the time
 * of each call by its own clock, which therefore includes a little more than the call. The other
 * libraries are only loaded, and asked for their LV2 descriptors. */
#include <dlfcn.h>
#include <ladspa.h>
#include <lv2/core/lv2.h>

#include "calls/clap.h"
#include "calls/formats.h"
#include "specimen.h"

enum { BLOCKS = 1000 };

static long long now(void)
{
    struct timespec time;

    clock_gettime(CLOCK_MONOTONIC, &time);
    return (long long)time.tv_sec * 1000000000 + time.tv_nsec;
}

static void *open_vst3(void *library)
{
    const Vst3Factory **(*get_factory)(void) = dlsym(library, "GetPluginFactory");
    const Vst3Factory **factory = get_factory ? get_factory() : NULL;
    const Vst3Unknown **component;
    void *processor = NULL;

    if (factory &&
        (*factory)->create_instance(factory, "", VST3_COMPONENT, (void **)&component) == 0)
        (*component)->query_interface(component, VST3_PROCESSOR, &processor);
    return processor;
}

static void scan(const char *path)
{
    const LV2_Descriptor_Function describe = dlsym(dlopen(path, RTLD_NOW), "lv2_descriptor");

    if (describe)
        describe(0);
}

int main(int argc, char **argv)
{
    static long long times[BLOCKS];
    void *library = dlopen(argv[argc - 1], RTLD_NOW);

    REQUIRE(library);
    for (int i = 1; i < argc - 1; i++)
        scan(argv[i]);

    const LADSPA_Descriptor_Function ladspa = dlsym(library, "ladspa_descriptor");
    const LV2_Descriptor_Function lv2 = dlsym(library, "lv2_descriptor");
    const ClapEntry *entry = dlsym(library, "clap_entry");
    const ClapFactory *factory = entry ? entry->get_factory("clap.plugin-factory") : NULL;
    const ClapPlugin *clap = factory ? factory->create_plugin(factory, NULL, "effect") : NULL;
    const LADSPA_Descriptor *old = ladspa ? ladspa(0) : NULL;
    const LV2_Descriptor *new = lv2 ? lv2(0) : NULL;
    const DssiDescriptor *(*dssi)(unsigned long) = dlsym(library, "dssi_descriptor");
    const DssiDescriptor *synth = dssi ? dssi(0) : NULL;
    Vst2Effect *(*vst2_main)(void *) = dlsym(library, "VSTPluginMain");
    Vst2Effect *vst2 = vst2_main ? vst2_main(NULL) : NULL;
    const Vst3Processor **vst3 = open_vst3(library);

    for (int i = 0; i < BLOCKS; i++) {
        times[i] = -now();
        if (old)
            old->run(NULL, 128);
        else if (new)
            new->run(NULL, 128);
        else if (clap)
            clap->process(clap, NULL);
        else if (synth)
            synth->run_synth(NULL, 128, NULL, 0);
        else if (vst2)
            vst2->process_replacing(vst2, NULL, NULL, 128);
        else if (vst3)
            (*vst3)->process(vst3, NULL);
        times[i] += now();
    }
    for (int i = 0; i < BLOCKS; i++)
        say("%lld\n", times[i]);
    return dlclose(library);
}
