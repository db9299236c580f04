#include "arch/dispatcher.h"

#include <string.h>

/* Wine's `struct syscall_frame`. The call's arguments on the stack lie between it and sp. */
enum {
    FRAME_ALIGNMENT = 64,
    MAX_ARGUMENT_BYTES = 192,
    SAVED_RBX = 0x08,
    SAVED_RIP = 0x70,
    SAVED_RSP = 0x88,
    SAVED_RBP = 0x98,
};

static const uint8_t keep_argument[] = { 0x49, 0x89, 0xca };          /* mov %rcx,%r10 */
static const uint8_t load_frame[] = { 0x65, 0x48, 0x8b, 0x0c, 0x25 }; /* mov %gs:N,%rcx */
static const uint8_t save_return[] = { 0x8f, 0x41, SAVED_RIP };       /* pop 0x70(%rcx) */

bool windows_is_dispatcher(const uint8_t *code, size_t size)
{
    enum { LOAD_SIZE = sizeof load_frame + sizeof(uint32_t) };

    if (size < sizeof keep_argument + LOAD_SIZE + sizeof save_return)
        return false;
    if (memcmp(code, keep_argument, sizeof keep_argument) == 0)
        code += sizeof keep_argument;
    return memcmp(code, load_frame, sizeof load_frame) == 0 &&
           memcmp(code + LOAD_SIZE, save_return, sizeof save_return) == 0;
}

const uint8_t *windows_search_dispatcher(const uint8_t *code, size_t size)
{
    return memmem(code, size, save_return, sizeof save_return);
}

bool windows_caller_of_dispatcher(UnwindWord sp, unsigned attempt, UnwindRead *read, void *memory,
                                  UnwindState *caller)
{
    const UnwindWord frame = sp + -sp % FRAME_ALIGNMENT + (UnwindWord)attempt * FRAME_ALIGNMENT;

    *caller = (UnwindState){ 0 };
    return frame - sp <= MAX_ARGUMENT_BYTES && read(memory, frame + SAVED_RIP, &caller->pc) &&
           read(memory, frame + SAVED_RSP, &caller->sp) &&
           read(memory, frame + SAVED_RBP, &caller->fp) &&
           read(memory, frame + SAVED_RBX, &caller->base);
}
