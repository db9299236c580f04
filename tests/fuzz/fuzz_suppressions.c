/* Any text as a suppression file: it is read or refused with its line, and what is read can be
 * matched against a stack. */
#include "profile/verdict/kinds.h"
#include "profile/verdict/suppressions.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static Profile *profile_with_a_stack(uint32_t depth)
{
    Profile *profile = profile_new();
    const ProfileModule module = { "/lib/plugin.so", "plugin.so", "", MODULE_PLUGIN };
    const ProfileSource source = { "make()", "_Z4makev", "/src/plugin.cpp", 12 };

    g_array_append_val(profile->modules, module);
    for (uint32_t number = 1; number <= depth; number++) {
        g_array_append_vals(profile->frames, &(ProfileFrame){ number, 1 }, 1);
        g_array_append_vals(profile->stacks, &(StackRecord){ number - 1, number }, 1);
        if (number % 2)
            profile_name_frame(profile, number, &source);
    }
    return profile;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    enum { DEPTH = 5 };
    g_autoptr(Suppressions) suppressions = suppressions_new();
    g_autoptr(Profile) profile = profile_with_a_stack(DEPTH);
    g_autoptr(GError) error = NULL;

    if (!suppressions_parse(suppressions, (const char *)data, size, "file", &error))
        g_assert_true(g_str_has_prefix(error->message, "file:"));

    g_autoptr(SuppressionMatcher) matcher = suppression_matcher_new(suppressions);
    for (FindingKind kind = FINDING_LOST; finding_kind_info(kind); kind++) {
        const SuppressionQuery query = { profile, kind, kind % 2 ? DEPTH : 0, "/lib/plugin.so" };

        g_assert_cmpint(suppression_matcher_find(matcher, &query), <, (int)suppressions->len);
    }
    return 0;
}
