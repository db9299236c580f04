#include "recorder/features/unload/misuse/findings.h"

#include <inttypes.h>

static void start_check(ProcessCheck *check)
{
    check->misuse_findings =
        check_own(check, g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL),
                  (GDestroyNotify)g_hash_table_unref);
}

Module *misuse_find_culprit(const ProcessCheck *check, StackId stack, const BlockStory *block)
{
    const Stacks *stacks = check->context->stacks;

    return stacks_plugin(stacks, stack)
               ?: stacks_plugin(stacks, block->freed) ?: stacks_plugin(stacks, block->allocated);
}

static const char *count_bytes(ProcessCheck *check, uint64_t count)
{
    return check_text(check, "%" PRIu64 " byte%s", count, count == 1 ? "" : "s");
}

const char *misuse_describe_place(ProcessCheck *check, const BlockStory *block, uint64_t address)
{
    const uint64_t end = block->start + block->size;

    if (!address || !block->start)
        return "into";
    if (address < block->start)
        return check_text(check, "%s before", count_bytes(check, block->start - address));
    if (address == end)
        return "just past the end of";
    if (address > end)
        return check_text(check, "%s past the end of", count_bytes(check, address - end));
    return address == block->start
               ? "at the start of"
               : check_text(check, "%s into", count_bytes(check, address - block->start));
}

static const char *describe_block(ProcessCheck *check, const BlockStory *block)
{
    if (!block->start)
        return "a block";
    if (!block->destroyed_static)
        return check_text(check, "a block of %s", count_bytes(check, block->size));
    return check_text(check, "a block of %s that the destructor of the static `%s` freed",
                      count_bytes(check, block->size), block->destroyed_static);
}

static bool is_new(ProcessCheck *check, const PendingFinding *finding)
{
    return g_hash_table_add(check->misuse_findings,
                            g_strdup_printf("%d %u %u %u", finding->kind, finding->blame.load,
                                            finding->stack.value, finding->other_stack.value));
}

void misuse_write(ProcessCheck *check, const Misuse *misuse)
{
    const BlockStory *block = &misuse->block;
    const LabelledStack allocated = { "allocated", block->allocated };
    PendingFinding finding = { misuse->kind,
                               check_blame(check, misuse->culprit, clock_now()),
                               misuse->stack,
                               block->freed,
                               .count = 1,
                               .subject = describe_block(check, block),
                               .detail = misuse->detail,
                               .more_stacks = &allocated,
                               .more_stack_count = 1 };

    if (misuse->kind == FINDING_OVERFLOW) {
        finding.stack = block->allocated;
        finding.more_stack_count = 0;
    } else if (misuse->kind == FINDING_LATE_WRITE) {
        finding.stack = block->freed;
        finding.other_stack = (StackId){ 0 };
    } else if (misuse->kind == FINDING_MISMATCHED_FREE || misuse->kind == FINDING_FOREIGN_FREE ||
               misuse->kind == FINDING_WRONG_HEAP) {
        finding.other_stack = (StackId){ 0 };
    }
    if (is_new(check, &finding))
        check_write_finding(check, &finding);
}

const CheckHandlers misuse_findings_check = { .start = start_check };
