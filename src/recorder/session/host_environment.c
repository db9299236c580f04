#include "recorder/session/host_environment.h"

#include <string.h>
#include <unistd.h>

#include "recorder/jit/jit.h"
#include "recorder/modules/allocator_settings.h"
#include "symbols/image.h"
#include "wire/socket.h"

static char **prepend_to_list(char **environment, const char *name, const char *first)
{
    const char *old = g_environ_getenv(environment, name);
    g_autofree char *list = g_strjoin(":", first, old && *old ? old : NULL, NULL);

    return g_environ_setenv(environment, name, list, true);
}

static bool is_32_bit(const char *path)
{
    g_autoptr(Image) image = path ? image_open_path(path, NULL) : NULL;

    return image && image_facts(image)->word_size == 4;
}

bool host_takes_agent(const RecorderOptions *options, const char *program)
{
    g_autoptr(Image) image = program ? image_open_path(program, NULL) : NULL;
    const ImageFacts *facts = image ? image_facts(image) : NULL;

    return !facts || (facts->interpreter && strstr(facts->interpreter, "ld-linux") &&
                      (facts->word_size == 8 || options->has_agent32));
}

char **host_environment(const RecorderOptions *options, const char *program, const char *preload,
                        const char *socket_name)
{
    char **environment = g_get_environ();

    /* Its loader would complain of an agent that was never built. */
    if (options->has_agent32 || !is_32_bit(program))
        environment = prepend_to_list(environment, "LD_PRELOAD", preload);
    environment = g_environ_setenv(environment, SOCKET_VARIABLE, socket_name, true);
    /* A shared AddressSanitizer runtime refuses to start behind another library. */
    environment = prepend_to_list(environment, "ASAN_OPTIONS", "verify_asan_link_order=0");
    environment = allocator_settings_add(options->allocators, environment);
    return jit_prepare_environment(options->jit, environment);
}
