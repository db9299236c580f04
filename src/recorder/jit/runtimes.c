#include "recorder/jit/runtimes.h"

/* Steps to the next host that has JitSwitches, or from NULL to the first. */
static bool next_runtime(const KnownHost **runtime)
{
    do
        *runtime = *runtime ? *runtime + 1 : known_hosts;
    while (*runtime < known_hosts + known_host_count && !(*runtime)->jit);
    return *runtime < known_hosts + known_host_count;
}

static bool any_matches(const char *pattern, const char *const *strings)
{
    g_autoptr(GRegex) regex = pattern ? g_regex_new(pattern, G_REGEX_RAW, 0, NULL) : NULL;

    for (; regex && strings && *strings; strings++)
        if (g_regex_match(regex, *strings, 0, NULL))
            return true;
    return false;
}

static bool asks_for_files(const KnownHost *runtime, char **environment)
{
    return any_matches(runtime->jit->variables, (const char *const *)environment);
}

static char **add_word(char **environment, const EnvironmentSwitch *added)
{
    const char *old = g_environ_getenv(environment, added->variable);

    if (old && g_regex_match_simple(added->topic, old, G_REGEX_RAW, 0))
        return environment;

    g_autofree char *value =
        g_strconcat(old ?: "", old && *old ? added->separator ?: " " : "", added->word, NULL);

    return g_environ_setenv(environment, added->variable, value, TRUE);
}

static RuntimeSet bit_of(const KnownHost *runtime)
{
    return 1U << (runtime - known_hosts);
}

bool jit_parse_runtimes(const char *list, RuntimeSet *set, GError **error)
{
    g_auto(GStrv) words = g_strsplit(!list ? "" : *list ? list : " ", ",", -1);
    g_autoptr(GString) optional = g_string_new(NULL);

    *set = 0;
    for (const KnownHost *runtime = NULL; next_runtime(&runtime);) {
        if (runtime->jit->advice)
            g_string_append_printf(optional, "%s%s", optional->len ? ", " : "", runtime->name);
        else
            *set |= bit_of(runtime);
    }
    for (char **word = words; *word; word++) {
        RuntimeSet named = 0;

        g_strstrip(*word);
        for (const KnownHost *runtime = NULL; next_runtime(&runtime);)
            if (g_ascii_strcasecmp(*word, runtime->name) == 0 || g_str_equal(*word, "all"))
                named |= bit_of(runtime);
        if (!named) {
            g_set_error(error, G_OPTION_ERROR, G_OPTION_ERROR_BAD_VALUE,
                        "'%s' is not a known runtime. --jit takes all, or a list of: %s", *word,
                        optional->str);
            return false;
        }
        *set |= named;
    }
    return true;
}

char **jit_prepare_environment(RuntimeSet set, char **environment)
{
    for (const KnownHost *runtime = NULL; next_runtime(&runtime);) {
        const JitSwitches *jit = runtime->jit;

        if (!(set & bit_of(runtime)) || (jit->can_use_environment && !jit->can_use_environment()))
            continue;

        const bool user_asks = asks_for_files(runtime, environment);
        for (const EnvironmentSwitch *added = jit->environment; added->variable; added++)
            if (added->topic)
                environment = add_word(environment, added);
            else if (!user_asks)
                environment = g_environ_setenv(environment, added->variable, added->word, TRUE);
    }
    return environment;
}

GStrv jit_prepare_command(RuntimeSet set, const char *const *command)
{
    g_autoptr(GStrvBuilder) words = g_strv_builder_new();

    g_strv_builder_add(words, command[0]);
    for (const KnownHost *runtime = NULL; next_runtime(&runtime);) {
        const JitSwitches *jit = runtime->jit;
        const int chosen = set && jit->choose_command
                               ? jit->choose_command(command[0], set & bit_of(runtime))
                               : -1;

        if (chosen >= 0)
            g_strv_builder_addv(words, (const char **)jit->commands[chosen]);
    }
    g_strv_builder_addv(words, (const char **)command + 1);
    return g_strv_builder_end(words);
}

/* The words after the program's name and after any that jit_prepare_command() put there. */
static const char *const *users_arguments(const char *const *command)
{
    for (const KnownHost *runtime = NULL; next_runtime(&runtime);) {
        for (size_t i = 0; i < G_N_ELEMENTS(runtime->jit->commands); i++) {
            const char *const *ours = runtime->jit->commands[i];
            size_t count = 0;

            while (ours[count] && g_strcmp0(command[1 + count], ours[count]) == 0)
                count++;
            if (count && !ours[count])
                return command + 1 + count;
        }
    }
    return command + 1;
}

SwitchedBy runtime_switched_by(const KnownHost *runtime, RuntimeSet set, pid_t pid)
{
    g_auto(GStrv) users_environment = g_get_environ();
    g_auto(GStrv) environment = procfs_read_strings(pid, "environ");
    g_auto(GStrv) words = procfs_read_strings(pid, "cmdline");
    const char *const *command = (const char *const *)words;
    /* It is empty if the process has ended already. */
    const char *const *arguments = command && command[0] ? users_arguments(command) : NULL;

    if (asks_for_files(runtime, users_environment) ||
        any_matches(runtime->jit->arguments, arguments))
        return SWITCHED_BY_USER;
    if (set & bit_of(runtime) || (arguments && arguments != command + 1))
        return SWITCHED_BY_US;
    return asks_for_files(runtime, environment) ? SWITCHED_BY_USER : SWITCHED_BY_NOBODY;
}
