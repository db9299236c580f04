#include "profile/verdict/kinds.h"

#include <stddef.h>

static const FindingKindInfo kinds[FINDING_KIND_LIMIT] = {
#define FINDING_KIND(id, number, ...) [FINDING_##id] = { __VA_ARGS__ },
#include "recording/finding_kinds.def"
};

const FindingKindInfo *finding_kind_info(uint32_t kind)
{
    return kind < FINDING_KIND_LIMIT && kinds[kind].name ? &kinds[kind] : NULL;
}

const ExemptionInfo *exemption_info(FindingExemption exemption)
{
    static const ExemptionInfo exemptions[EXEMPTION_COUNT] = {
#define EXEMPTION(id, number, ...) [EXEMPTION_##id] = { __VA_ARGS__ },
#include "recording/exemptions.def"
    };

    return &exemptions[exemption];
}

FindingKindSet finding_kinds_of_family(FindingFamily family)
{
    FindingKindSet set = 0;

    for (unsigned kind = 0; kind < FINDING_KIND_LIMIT; kind++)
        if (kinds[kind].name && kinds[kind].family == family)
            set |= kind_bit(kind);
    return set;
}
