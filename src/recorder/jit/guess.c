#include "recorder/jit/guess.h"

#include "arch/prologue.h"

/* The latest unoptimised version before `code` of the .NET method "SIGNATURE[TIER]", or NULL. */
static const Code *find_first_tier(const CodeMap *map, const Code *code)
{
    const GPtrArray *history = code_map_history(map);
    const char *tier = strrchr(code->name, '[');
    const size_t length = tier ? (size_t)(tier - code->name) + 1 : 0;
    unsigned index = history->len;

    while (index > 0 && history->pdata[--index] != code)
        continue;
    while (tier && index-- > 0) {
        const Code *earlier = history->pdata[index];

        if (strncmp(earlier->name, code->name, length) == 0 &&
            !strstr(earlier->name + length, "Optimized") && !strstr(earlier->name + length, "OSR"))
            return earlier;
    }
    return NULL;
}

/* .NET replaces a method in the middle of a long loop by faking a call from it to an optimised
 * version, which links its frame pointer past the first version's. Following that chain would show
 * the method twice and skip its caller, so the two frames are unwound as one. */
static UnwindRule body_rule(const JitProcess *process, const CodeMap *map, const Code *code)
{
    enum { MAX_FRAME_BYTES = 1 << 20 };
    UnwindRule rule = unwind_rule_frame_pointer(process->arch->word_size);
    const Code *first = g_str_has_suffix(code->name, "OSR]") ? find_first_tier(map, code) : NULL;
    uint8_t bytes[PROLOGUE_MAX_BYTES];

    if (first) {
        const size_t size = procfs_read_memory(process->memory, first->start, sizeof bytes, bytes);
        const int32_t frame_size = prologue_frame_size(process->arch, bytes, size);

        if (frame_size >= 0 && frame_size < MAX_FRAME_BYTES)
            rule.offset += frame_size + 2 * (int32_t)process->arch->word_size;
    }
    return rule;
}

UnwindRule guess_rule(const JitProcess *process, const CodeMap *map, uint64_t address,
                      bool interrupted)
{
    Code *code = code_map_current(map, address);
    UnwindRule rule = { .kind = RULE_UNKNOWN };
    uint8_t bytes[PROLOGUE_MAX_BYTES];

    if (code && address - code->start < PROLOGUE_MAX_BYTES) {
        const size_t size = procfs_read_memory(process->memory, code->start, sizeof bytes, bytes);

        rule = prologue_rule(process->arch, bytes, size, address - code->start);
    }
    if (rule.kind == RULE_UNKNOWN && interrupted) {
        const size_t size =
            procfs_read_memory(process->memory, address, INSTRUCTION_MAX_BYTES, bytes);

        rule = next_instruction_rule(process->arch, bytes, size);
    }
    if (rule.kind != RULE_UNKNOWN)
        return rule;
    if (!code)
        return unwind_rule_frame_pointer(process->arch->word_size);
    if (code->body_rule.kind == RULE_UNKNOWN)
        code->body_rule = body_rule(process, map, code);
    return code->body_rule;
}
