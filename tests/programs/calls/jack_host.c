/* jack_host [PLUGIN]: a JACK client that allocates in each of 1,000 callbacks, and runs the LV2
 * plugin there if it has one. */
#include <dlfcn.h>
#include <lv2/core/lv2.h>

#include "calls/formats.h"
#include "specimen.h"

static const LV2_Descriptor *plugin;

static int run_graph(uint32_t frames, void *data)
{
    void *scratch = malloc(frames);

    ESCAPE(scratch);
    if (plugin)
        plugin->run(data, frames);
    free(scratch);
    return 0;
}

int main(int argc, char **argv)
{
    JackCallback *client;

    if (argc > 1)
        plugin = ((LV2_Descriptor_Function)dlsym(dlopen(argv[1], RTLD_NOW), "lv2_descriptor"))(0);
    REQUIRE(jack_set_process_callback(&client, run_graph, NULL) == 0);
    for (int i = 0; i < 1000; i++)
        client(128, NULL);
    return 0;
}
