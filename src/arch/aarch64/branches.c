#include "arch/branches.h"

#include "arch/aarch64/encoding.h"

void code_foreach_branch(const uint8_t *code, size_t size, uint64_t address, BranchFunc *func,
                         void *data)
{
    for (size_t at = -address % A64_SIZE; at + A64_SIZE <= size; at += A64_SIZE) {
        const uint32_t word = a64_read(code + at);

        if (a64_is(word, A64_B) || a64_is(word, A64_BL))
            func(data, address + at, address + at + (uint64_t)a64_field(word, 0, 26) * A64_SIZE);
    }
}
