#include "arch/branches.h"

#include <string.h>

enum { OPCODE_CALL = 0xe8, OPCODE_JUMP = 0xe9, BRANCH_SIZE = 5 };

void code_foreach_branch(const uint8_t *code, size_t size, uint64_t address, BranchFunc *func,
                         void *data)
{
    for (size_t at = 0; at + BRANCH_SIZE <= size; at++) {
        int32_t distance;

        if (code[at] != OPCODE_CALL && code[at] != OPCODE_JUMP &&
            !(code[at] >> 4 == 0x8 && at && code[at - 1] == 0x0f))
            continue;
        memcpy(&distance, code + at + 1, sizeof distance);
        func(data, address + at, address + at + BRANCH_SIZE + (uint64_t)distance);
    }
}
