#include "recorder/unwind/frame_pointer.h"

#include "recorder/os/procfs.h"

#include <string.h>

enum {
    SP = 7,
    PAGE = 4096,
    MAX_FUNCTION = 16 * PAGE,
    MAX_PROLOGUE = 128,
    LONGEST_CALL = 7,
    LONGEST_MATCH = 8,
};

static bool starts_with(const uint8_t *code, const char *bytes)
{
    return memcmp(code, bytes, strlen(bytes)) == 0;
}

/* The address of the nearest `mov %rsp,%rbp` before `pc`, or 0. */
static uint64_t find_prologue(int memory, uint64_t pc)
{
    uint8_t code[PAGE + LONGEST_MATCH];

    for (uint64_t page = (pc - 1) / PAGE * PAGE; pc - page < MAX_FUNCTION; page -= PAGE) {
        const size_t size = procfs_read_memory(memory, page, MIN(pc - page, sizeof code), code);

        if (!size)
            break;
        for (size_t end = size; end >= 3; end--)
            if (starts_with(code + end - 3, "\x48\x89\xe5"))
                return page + end - 3;
    }
    return 0;
}

static int32_t read_int32(const uint8_t *code)
{
    int32_t value;

    memcpy(&value, code, sizeof value);
    return value;
}

/* What the prologue takes off sp for local variables. With -fstack-clash-protection it takes a page
 * at a time, or has a loop do that up to a limit in r11. */
static uint64_t size_of_locals(int memory, uint64_t prologue, uint64_t pc)
{
    uint8_t code[MAX_PROLOGUE + LONGEST_MATCH] = { 0 };
    const size_t size =
        procfs_read_memory(memory, prologue, MIN(pc - prologue, MAX_PROLOGUE), code);
    int64_t total = 0;

    for (const uint8_t *next = code; next < code + size; next++) {
        if (starts_with(next, "\x4c\x8d\x9c\x24")) { /* lea -N(%rsp),%r11 */
            total += -(int64_t)read_int32(next + 4) - PAGE;
        } else if (starts_with(next, "\x48\x81\xec")) { /* sub $N,%rsp */
            total += read_int32(next + 3);
            if (read_int32(next + 3) != PAGE)
                break;
        } else if (starts_with(next, "\x48\x83\xec") || starts_with(next, "\x48\x83\xc4\x80")) {
            total += next[3]; /* the short form, or add $-128,%rsp */
            break;
        }
    }
    return (uint64_t)MAX(total, 0);
}

static bool follows_a_call(int memory, uint64_t address)
{
    uint8_t code[LONGEST_CALL];

    if (procfs_read_memory(memory, address - sizeof code, sizeof code, code) != sizeof code)
        return false;
    for (size_t length = 2; length <= LONGEST_CALL; length++) {
        const uint8_t *call = code + LONGEST_CALL - length;

        if (length == 5 ? call[0] == 0xe8 : call[0] == 0xff && (call[1] & 0x38) == 0x10)
            return true;
    }
    return false;
}

/* The locals may hold return addresses that earlier calls left there. Above them come only saved
 * registers, then the aligned pair that the frame pointer points to. */
static uint64_t search_stack(const StackCopy *snapshot, int memory, uint64_t pc, uint64_t sp)
{
    const uint64_t prologue = find_prologue(memory, pc);
    const uint64_t copy_start = snapshot->registers[SP];

    if (!prologue || sp < copy_start)
        return 0;

    uint64_t pair[2];
    for (uint64_t frame = (sp + size_of_locals(memory, prologue, pc) + 15) & ~UINT64_C(15);
         frame - copy_start + sizeof pair <= snapshot->stack_size; frame += sizeof pair) {
        memcpy(pair, snapshot->stack + (frame - copy_start), sizeof pair);
        if (pair[1] >= PAGE && follows_a_call(memory, pair[1]))
            return frame;
    }
    return 0;
}

uint64_t frame_pointer_recover(const StackCopy *snapshot, int memory, uint64_t pc, uint64_t sp)
{
    if (!*snapshot->recovered_frame_pointer)
        *snapshot->recovered_frame_pointer = search_stack(snapshot, memory, pc, sp);
    return *snapshot->recovered_frame_pointer;
}
