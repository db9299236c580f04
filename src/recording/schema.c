#include "recording/schema.h"

#include <zlib.h>

/* clang-format off */
#define VALUE(member)                                 \
    { _Generic(((Record *)0)->member,                 \
               uint32_t: FIELD_U32,                   \
               uint64_t: FIELD_U64,                   \
               int64_t: FIELD_I64,                    \
               const char *: FIELD_TEXT),             \
      offsetof(Record, member) }
#define NEEDS(member, target) { FIELD_REFERENCE, offsetof(Record, member), RECORD_##target, true }
#define MAYBE(member, target) { FIELD_REFERENCE, offsetof(Record, member), RECORD_##target, false }
#define FIELDS(...) (const Field[]){ __VA_ARGS__, { FIELD_END } }
#define LOAD_FIELDS \
    FIELDS(NEEDS(load.process, PROCESS), NEEDS(load.module, MODULE), VALUE(load.time), \
           VALUE(load.bias))

/* Four fields of a heap record are not metrics. A position that is taken twice does not compile,
 * nor does one that leaves a gap. */
enum {
    HEAP_FIELD_COUNT = 4
#define HEAP_METRIC(...) + 1 // NOLINT(bugprone-macro-parentheses)
#include "recording/heap_metrics.def"
};

static const Field heap_fields[HEAP_FIELD_COUNT + 1] = {
    NEEDS(heap.thread, THREAD), NEEDS(heap.stack, STACK), MAYBE(heap.plugin, MODULE),
    [9] = VALUE(heap.plugin_peak_space),
#define HEAP_METRIC(id, name, type, position, ...) [position] = VALUE(heap.name),
#include "recording/heap_metrics.def"
    [HEAP_FIELD_COUNT] = { FIELD_END },
};

/* A new field goes at the end of its record, where older files read it as 0. */
static const Field *const fields[RECORD_TYPE_COUNT] = {
    [RECORD_RUN] = FIELDS(
        VALUE(run.command), VALUE(run.started), VALUE(run.begin), VALUE(run.features),
        VALUE(run.frequency), VALUE(run.sampler), VALUE(run.heap_sample), VALUE(run.plugins),
        VALUE(run.resolution)),
    [RECORD_STRING] = FIELDS(VALUE(string.text)),
    [RECORD_MODULE] = FIELDS(
        VALUE(module.path), VALUE(module.build_id), VALUE(module.role),
        MAYBE(module.owner, MODULE), VALUE(module.word_size), VALUE(module.end)),
    [RECORD_FRAME] = FIELDS(MAYBE(frame.module, MODULE), VALUE(frame.address), VALUE(frame.within)),
    [RECORD_SOURCE] = FIELDS(
        NEEDS(source.frame, FRAME), MAYBE(source.function, STRING), MAYBE(source.symbol, STRING),
        MAYBE(source.file, STRING), VALUE(source.line)),
    [RECORD_STACK] = FIELDS(MAYBE(stack.parent, STACK), NEEDS(stack.frame, FRAME)),
    [RECORD_PROCESS] = FIELDS(
        VALUE(process.pid), VALUE(process.parent_pid), VALUE(process.command), VALUE(process.time),
        VALUE(process.is_host)),
    [RECORD_THREAD] = FIELDS(NEEDS(thread.process, PROCESS), VALUE(thread.tid), VALUE(thread.name)),
    [RECORD_THREAD_NAME] = FIELDS(NEEDS(thread_name.thread, THREAD), VALUE(thread_name.name)),
    [RECORD_LOAD] = LOAD_FIELDS,
    [RECORD_UNLOAD] = LOAD_FIELDS,
    [RECORD_SLICE] = FIELDS(
        VALUE(slice.start), VALUE(slice.end), VALUE(slice.heap_live), VALUE(slice.heap_high)),
    [RECORD_CPU] = FIELDS(
        NEEDS(cpu.thread, THREAD), NEEDS(cpu.stack, STACK), VALUE(cpu.samples), VALUE(cpu.cpu),
        VALUE(cpu.wait)),
    [RECORD_HEAP] = heap_fields,
    [RECORD_REGION] = FIELDS(
        NEEDS(region.thread, THREAD), VALUE(region.name), VALUE(region.start), VALUE(region.end)),
    [RECORD_EXIT] = FIELDS(
        NEEDS(exit.process, PROCESS), VALUE(exit.time), VALUE(exit.ending), VALUE(exit.code),
        MAYBE(exit.thread, THREAD), MAYBE(exit.stack, STACK), VALUE(exit.has_address),
        VALUE(exit.address), VALUE(exit.dump), MAYBE(exit.unloaded, MODULE),
        VALUE(exit.unloaded_time), VALUE(exit.unloaded_symbol), VALUE(exit.skipped_exit)),
    [RECORD_LAST_STACK] = FIELDS(NEEDS(last_stack.thread, THREAD), NEEDS(last_stack.stack, STACK)),
    [RECORD_HUNG_THREAD] = FIELDS(
        NEEDS(hung_thread.thread, THREAD), MAYBE(hung_thread.stack, STACK),
        VALUE(hung_thread.timeout), VALUE(hung_thread.doing), MAYBE(hung_thread.awaited, THREAD),
        VALUE(hung_thread.deadlock)),
    [RECORD_BLIND_SPOT] = FIELDS(
        VALUE(blind_spot.kind), VALUE(blind_spot.message), VALUE(blind_spot.count),
        VALUE(blind_spot.features)),
    [RECORD_END] = FIELDS(VALUE(end.time)),
    [RECORD_FINDING] = FIELDS(
        NEEDS(finding.process, PROCESS), NEEDS(finding.plugin, MODULE),
        MAYBE(finding.stack, STACK), MAYBE(finding.other_stack, STACK), VALUE(finding.time),
        VALUE(finding.load), VALUE(finding.kind), VALUE(finding.count), VALUE(finding.bytes),
        VALUE(finding.subject), VALUE(finding.detail), VALUE(finding.flags),
        VALUE(finding.address), VALUE(finding.exemption)),
    [RECORD_FINDING_STACK] = FIELDS(NEEDS(finding_stack.stack, STACK), VALUE(finding_stack.label)),
    [RECORD_MEMORY] = FIELDS(
        NEEDS(memory.process, PROCESS), VALUE(memory.time), VALUE(memory.resident),
        VALUE(memory.growth), VALUE(memory.in_blocks), VALUE(memory.in_mappings),
        VALUE(memory.is_explained)),
    [RECORD_ALLOCATOR] = FIELDS(
        NEEDS(allocator.module, MODULE), VALUE(allocator.name), VALUE(allocator.title),
        VALUE(allocator.setting)),
    [RECORD_CALLS] = FIELDS(
        NEEDS(calls.frame, FRAME), VALUE(calls.start), VALUE(calls.end), VALUE(calls.count),
        VALUE(calls.unfinished), VALUE(calls.total), VALUE(calls.max), VALUE(calls.normal),
        VALUE(calls.normal_time), VALUE(calls.denormal), VALUE(calls.denormal_time)),
    [RECORD_ROLE] = FIELDS(NEEDS(role.frame, FRAME), VALUE(role.size), VALUE(role.text)),
    [RECORD_CALL_BUCKET] = FIELDS(
        NEEDS(call_bucket.frame, FRAME), VALUE(call_bucket.duration), VALUE(call_bucket.count)),
    [RECORD_SLOW_CALL] = FIELDS(
        NEEDS(slow_call.frame, FRAME), NEEDS(slow_call.thread, THREAD), VALUE(slow_call.start),
        VALUE(slow_call.duration), VALUE(slow_call.blocked), VALUE(slow_call.preempted),
        VALUE(slow_call.faults), VALUE(slow_call.alloc_objects), VALUE(slow_call.alloc_space),
        VALUE(slow_call.known)),
    [RECORD_SLOW_STACK] = FIELDS(
        NEEDS(slow_stack.stack, STACK), VALUE(slow_stack.samples), VALUE(slow_stack.cpu),
        VALUE(slow_stack.wait)),
};
/* clang-format on */

const Field *schema_fields(RecordType type)
{
    return fields[type];
}

uint32_t schema_chunk_checksum(const ChunkHeader *header, const void *packed)
{
    const uLong sizes = crc32(0, (const Bytef *)header, offsetof(ChunkHeader, checksum));

    return (uint32_t)crc32(sizes, packed, header->packed_size);
}
