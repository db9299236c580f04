#include <ladspa.h>

#include "lose.h"

static LADSPA_Handle instantiate(const LADSPA_Descriptor *descriptor, unsigned long rate)
{
    return calloc(2, sizeof(LADSPA_Data *));
}

static void connect_port(LADSPA_Handle ports, unsigned long port, LADSPA_Data *samples)
{
    ((LADSPA_Data **)ports)[port] = samples;
}

static void run(LADSPA_Handle instance, unsigned long count)
{
    LADSPA_Data **ports = instance;

    LOSE(malloc(200));
    for (unsigned long i = 0; i < count; i++)
        ports[1][i] = ports[0][i] / 2;
}

const LADSPA_Descriptor *ladspa_descriptor(unsigned long index)
{
    static const LADSPA_PortDescriptor ports[] = { LADSPA_PORT_AUDIO | LADSPA_PORT_INPUT,
                                                   LADSPA_PORT_AUDIO | LADSPA_PORT_OUTPUT };
    static const char *const names[] = { "in", "out" };
    static const LADSPA_PortRangeHint hints[2];
    static const LADSPA_Descriptor descriptor = {
        1,
        "planted",
        0,
        "planted",
        "",
        "",
        2,
        ports,
        names,
        hints,
        .instantiate = instantiate,
        .connect_port = connect_port,
        .run = run,
        .cleanup = free,
    };

    return index == 0 ? &descriptor : NULL;
}
