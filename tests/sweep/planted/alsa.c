#include <alsa/asoundlib.h>
#include <alsa/pcm_external.h>

#include "lose.h"

SND_PCM_PLUGIN_DEFINE_FUNC(planted)
{
    LOSE(malloc(200));
    return snd_pcm_open_lconf(pcmp, "null", stream, mode, root);
}

SND_PCM_PLUGIN_SYMBOL(planted)
