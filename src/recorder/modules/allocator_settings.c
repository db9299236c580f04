#include "recorder/modules/allocator_settings.h"

#include <string.h>

#include "recorder/os/procfs.h"

static char *variable_of(const Allocator *allocator)
{
    return g_strndup(allocator->setting, strcspn(allocator->setting, "="));
}

static const char *value_of(const Allocator *allocator)
{
    return strchr(allocator->setting, '=') + 1;
}

char **allocator_settings_add(AllocatorSet set, char **environment)
{
    for (unsigned i = 0; i < known_allocator_count; i++) {
        const Allocator *allocator = &known_allocators[i];

        if (set >> i & 1 && allocator->is_setting_harmless) {
            g_autofree char *name = variable_of(allocator);

            environment = g_environ_setenv(environment, name, value_of(allocator), false);
        }
    }
    return environment;
}

SettingState allocator_setting_state(const Allocator *allocator, pid_t pid)
{
    g_auto(GStrv) environment = procfs_read_strings(pid, "environ");
    g_autofree char *name = variable_of(allocator);
    const char *value = environment ? g_environ_getenv(environment, name) : NULL;

    /* A host that sets its title has overwritten the list, and one that has ended has none. */
    if (!value && !(environment && g_environ_getenv(environment, "PATH")))
        value = g_getenv(name) ?: allocator->is_setting_harmless ? value_of(allocator) : NULL;
    if (!value)
        return SETTING_UNSET;
    return g_str_has_prefix(value, value_of(allocator)) ? SETTING_SAME : SETTING_OTHER;
}

static bool is_exempt(const Exemption *exemption, const Module *module, pid_t pid)
{
    g_auto(GStrv) environment = exemption->variable ? procfs_read_strings(pid, "environ") : NULL;
    g_auto(GStrv) words = exemption->command ? procfs_read_strings(pid, "cmdline") : NULL;
    g_autofree char *command = words ? g_strjoinv(" ", words) : NULL;
    const char *value = environment ? g_environ_getenv(environment, exemption->variable) : NULL;
    ImageSymbol symbol;

    return (value && *value) ||
           (command && g_regex_match_simple(exemption->command, command, G_REGEX_RAW, 0)) ||
           (exemption->symbol && image_find_symbol(module->image, exemption->symbol, &symbol));
}

char *allocator_setting_harm(const Allocator *allocator, const Module *module, pid_t pid)
{
    for (const Exemption *row = allocator->exemptions; row && row->reason; row++)
        if (is_exempt(row, module, pid))
            return g_strdup(row->reason);
    if (module->plugin && allocator->arena_sizes[0])
        return g_strdup_printf("malloc would hide the arenas that it leaves at an unload. Set %s "
                               "to see the blocks in their place",
                               allocator->setting);
    return NULL;
}
