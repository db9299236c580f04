/* Windows programs are supported on x86-64 alone, so no PE file opens here. */

#include <glib.h>

#include "arch/dispatcher.h"
#include "arch/pdata.h"

const Arch *arch_of_pe(unsigned machine G_GNUC_UNUSED)
{
    return NULL;
}

bool pdata_is_in_order(const Pdata *pdata G_GNUC_UNUSED)
{
    return true;
}

bool pdata_find_function(const Pdata *pdata G_GNUC_UNUSED, uint64_t address G_GNUC_UNUSED,
                         PdataFunction *function G_GNUC_UNUSED)
{
    return false;
}

uint64_t pdata_leaf_size(const Pdata *pdata G_GNUC_UNUSED, uint64_t address G_GNUC_UNUSED)
{
    return 0;
}

uint64_t pdata_jump_target(const Pdata *pdata G_GNUC_UNUSED, uint64_t address G_GNUC_UNUSED)
{
    return 0;
}

uint64_t pdata_stub_slot(const Pdata *pdata G_GNUC_UNUSED, uint64_t address G_GNUC_UNUSED)
{
    return 0;
}

PdataRule pdata_rule(const Pdata *pdata G_GNUC_UNUSED, uint64_t address G_GNUC_UNUSED)
{
    return (PdataRule){ .base_register = -1 };
}

UnwindRule pdata_epilogue_rule(const Pdata *pdata G_GNUC_UNUSED, uint64_t address G_GNUC_UNUSED)
{
    return (UnwindRule){ .kind = RULE_UNKNOWN };
}

bool windows_is_dispatcher(const uint8_t *code G_GNUC_UNUSED, size_t size G_GNUC_UNUSED)
{
    return false;
}

const uint8_t *windows_search_dispatcher(const uint8_t *code G_GNUC_UNUSED,
                                         size_t size G_GNUC_UNUSED)
{
    return NULL;
}

bool windows_caller_of_dispatcher(UnwindWord sp G_GNUC_UNUSED, unsigned attempt G_GNUC_UNUSED,
                                  UnwindRead *read G_GNUC_UNUSED, void *memory G_GNUC_UNUSED,
                                  UnwindState *caller G_GNUC_UNUSED)
{
    return false;
}
