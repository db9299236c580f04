#include "agent/check/tail_calls.h"

#include "agent/check/watch.h"
#include "agent/hooks/loaded.h"
#include "arch/stubs.h"

#pragma GCC visibility push(hidden)
__attribute__((used)) TailStub tail_stub_table[TAIL_STUB_COUNT];
extern const char tail_stubs[];
#pragma GCC visibility pop

ARCH_DEFINE_TAIL_STUBS(tail_stubs, tail_stub_table);

/* No entry from here on has ever been used. Only raised under the loader's lock. */
static _Atomic unsigned stubs_used;

LISTEN(uintptr_t, see_through_stub, (uintptr_t pc))
{
    const uintptr_t index = (pc - (uintptr_t)tail_stubs) / TAIL_STUB_BYTES;

    return index < stubs_used ? tail_stub_table[index].return_address : pc;
}

static bool redirect(uintptr_t site)
{
    LoadedModule module;
    unsigned index = 0;
    JumpPatch patch;

    while (index < stubs_used && tail_stub_table[index].return_address)
        index++;
    if (index == TAIL_STUB_COUNT || !loaded_module_at(site, &module) ||
        !arch_redirect_jump(site, (uintptr_t)&tail_stubs[(size_t)index * TAIL_STUB_BYTES], &patch))
        return false;
    /* An unwinder looks up the byte before a return address. */
    tail_stub_table[index].target = patch.old_target;
    tail_stub_table[index].return_address = site + 1;
    stubs_used += index == stubs_used;
    return loaded_write(&module, patch.address, patch.word);
}

void tail_calls_redirect(uintptr_t inside)
{
    KEEP_ERRNO();
    uint64_t site, done = 0;

    while (!(agent_link.features & WIRE_NO_PATCH) &&
           (site = thread_ask(&(Request){ REQUEST_TAIL_CALL, { inside, done } })) &&
           redirect((uintptr_t)site))
        done++;
}

void tail_calls_release(void)
{
    for (unsigned i = 0; i < stubs_used; i++) {
        uintptr_t site = tail_stub_table[i].return_address;

        if (site && !loaded_map_at(site))
            atomic_compare_exchange_strong(&tail_stub_table[i].return_address, &site, 0);
    }
}
