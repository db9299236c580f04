#include "report/verdict/place.h"

#include <fnmatch.h>

typedef struct {
    const Profile *profile;
    FindingPlace place;
} PlaceSearch;

static bool matches(const char *glob, const char *text)
{
    return fnmatch(glob, text, FNM_EXTMATCH) == 0;
}

bool source_is_third_party(const char *file)
{
    static const char *const globs[] = {
        "*/usr/?(local/)include/*",
        "*/include/c++/*",
        "*/lib/@(gcc|clang)/*",
        "*/@(libstdc++-v3|libsupc++|libcxx|libcxxabi|libgcc)/*",
        /* Rust's standard library, as rustup's and the distributions' compilers name it. */
        "/@(rustc|rust/deps|cargo/registry)/*",
        "*/@(rustc-[0-9]*|rustlib)/*",
        "?(*/)library/@(std|core|alloc)/src/*",
        "*/.cargo/@(registry|git)/*",
        "/usr/share/cargo/registry/*",
    };

    for (size_t i = 0; i < G_N_ELEMENTS(globs); i++)
        if (matches(globs[i], file))
            return true;
    return false;
}

/* Without debug information, the mangled name tells. Rust's older mangling ends in a hash. */
static Language language_of(const ProfileCall *call)
{
    if (matches("*.rs", call->file) || matches("@(_R*|_ZN*17h+([0-9a-f])E*)", call->symbol))
        return LANGUAGE_RUST;
    if (matches("*.@(cc|cpp|cxx|c++|C|hh|hpp)", call->file) || matches("_Z*", call->symbol))
        return LANGUAGE_CXX;
    return LANGUAGE_C;
}

static void visit_call(const ProfileCall *call, void *data)
{
    PlaceSearch *search = data;

    if (search->place.file || profile_module(search->profile, call->module)->role != MODULE_PLUGIN)
        return;
    if (*call->file && !source_is_third_party(call->file))
        search->place = (FindingPlace){ call->file, call->line, language_of(call) };
    else
        search->place.language = MAX(search->place.language, language_of(call));
}

FindingPlace finding_place(const Profile *profile, const Finding *finding)
{
    PlaceSearch search = { profile };

    stack_foreach_own_call(profile, finding->stack, visit_call, &search);
    return search.place;
}
