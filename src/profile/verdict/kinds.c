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
