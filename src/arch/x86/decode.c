#include "arch/x86/decode.h"

#include <glib.h>

#include "arch/x86/tables.h"

typedef struct {
    csh handle;
    cs_insn *buffer;
} Decoder;

/* Capstone fills some of its global tables on first use, without a lock. */
G_LOCK_DEFINE_STATIC(capstone);

static const Decoder *decoder_of(const Arch *arch)
{
    static Decoder for_x86_64, for_i386;
    Decoder *decoder = arch == &arch_i386 ? &for_i386 : &for_x86_64;

    if (!decoder->buffer) {
        const cs_err failure =
            cs_open(CS_ARCH_X86, arch == &arch_i386 ? CS_MODE_32 : CS_MODE_64, &decoder->handle);

        if (failure)
            g_error("cannot start Capstone: %s", cs_strerror(failure));
        cs_option(decoder->handle, CS_OPT_DETAIL, CS_OPT_ON);
        decoder->buffer = cs_malloc(decoder->handle);
    }
    return decoder;
}

bool x86_decode(const Arch *arch, const uint8_t *code, size_t size, uint64_t address,
                X86Instruction *instruction)
{
    G_LOCK(capstone);

    const Decoder *decoder = decoder_of(arch);
    const csh handle = decoder->handle;
    cs_insn *found = decoder->buffer;
    const bool is_valid = size && cs_disasm_iter(handle, &code, &size, &address, found);

    if (is_valid)
        *instruction = (X86Instruction){
            .id = found->id,
            .size = found->size,
            .is_jump = cs_insn_group(handle, found, CS_GRP_JUMP),
            .is_call = cs_insn_group(handle, found, CS_GRP_CALL),
            .is_return = cs_insn_group(handle, found, CS_GRP_RET),
            .is_relative_branch = cs_insn_group(handle, found, CS_GRP_BRANCH_RELATIVE),
            .detail = found->detail->x86,
        };
    G_UNLOCK(capstone);
    return is_valid;
}
