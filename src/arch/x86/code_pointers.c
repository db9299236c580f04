#include "arch/code_pointers.h"

#include <string.h>

enum { OPCODE_CALL = 0xe8, OPCODE_LEA = 0x8d, OPCODE_ADD = 0x81 };

static int32_t read_32(const uint8_t *bytes)
{
    int32_t value;

    memcpy(&value, bytes, sizeof value);
    return value;
}

/* On i386, position-independent code takes addresses relative to the GOT. It finds that with a call
 * that loads its own address, followed by `add $distance, %ebx`. Returns 0 if there is none. */
static uint32_t find_got(const uint8_t *code, size_t size, uint64_t address)
{
    for (size_t i = 0; i + 11 <= size; i++)
        if (code[i] == OPCODE_CALL && code[i + 5] == OPCODE_ADD && code[i + 6] == 0xc3 &&
            (size_t)((int64_t)i + 5 + read_32(code + i + 1)) < size)
            return (uint32_t)(address + i + 5) + (uint32_t)read_32(code + i + 7);
    return 0;
}

void code_foreach_pointer(const Arch *arch, const uint8_t *code, size_t size, uint64_t address,
                          CodePointerFunc *func, void *data)
{
    const bool is_wide = arch->word_size == 8;
    const uint32_t got = is_wide ? 0 : find_got(code, size, address);

    for (size_t i = 2; i + 4 <= size; i++) {
        const int32_t value = read_32(code + i);
        const bool is_lea = code[i - 2] == OPCODE_LEA;

        if (is_wide && is_lea && (code[i - 1] & 0xc7) == 0x05)
            func(data, address + i + 4 + (uint64_t)value);
        else if (got && is_lea && (code[i - 1] & 0xc0) == 0x80)
            func(data, got + (uint32_t)value);
        else if (!is_wide)
            func(data, (uint32_t)value); /* a text relocation */
    }
}
