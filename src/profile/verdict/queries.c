/* What reports ask of a verdict that has been built. */
#include "profile/verdict/verdict.h"

static unsigned own_depth(const Profile *profile, uint32_t stack)
{
    unsigned depth = 0, own = 0;

    for (; stack; stack = profile_stack(profile, stack)->parent) {
        const uint32_t module =
            profile_frame(profile, profile_stack(profile, stack)->frame)->module;

        depth++;
        if (module && (profile_module(profile, module)->role == MODULE_PLUGIN ||
                       profile_module(profile, module)->owner))
            own = depth;
    }
    return own ?: depth;
}

void stack_foreach_own_call(const Profile *profile, uint32_t stack, ProfileCallFunc *func,
                            void *data)
{
    for (unsigned depth = own_depth(profile, stack); depth > 0; depth--) {
        profile_foreach_call_in_frame(profile, profile_stack(profile, stack)->frame, func, data);
        stack = profile_stack(profile, stack)->parent;
    }
}

PassedOver verdict_passed_over(const Verdict *verdict, FindingExemption exemption)
{
    PassedOver total = { 0 };

    for (guint i = 0; i < verdict->plugins->len; i++) {
        const PluginVerdict *plugin = verdict->plugins->pdata[i];

        total.findings += plugin->passed_over[exemption].findings;
        total.bytes += plugin->passed_over[exemption].bytes;
    }
    return total;
}

bool finding_fails(const Verdict *verdict, const Finding *finding)
{
    return finding->severity >= verdict->failing && !finding->is_known;
}

unsigned verdict_new_blind_spots(const Verdict *verdict)
{
    return verdict->blind_spots->len -
           (verdict->baseline ? verdict->baseline->known_blind_spots : 0);
}

bool verdict_fails(const Verdict *verdict)
{
    return verdict->counts[SEVERITY_ERROR] || verdict->counts[verdict->failing];
}
