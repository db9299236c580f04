/* x86-64 and i386, for arch/unwind.h, which states the contract. Include that file, not this. */
#ifndef PLUGPROF_ARCH_X86_UNWIND_H
#define PLUGPROF_ARCH_X86_UNWIND_H

#define ARCH_HAS_LINK_REGISTER 0

/* The return address is always the word below the CFA. The base register is rbx or ebx. */
typedef struct {
    int32_t offset;
    int16_t fp_slot;
    int8_t base_slot;
    uint8_t kind; /* a RuleKind */
} UnwindRule;

static inline SavedSlots unwind_rule_slots(UnwindRule rule)
{
    return (SavedSlots){ -1, rule.fp_slot, rule.base_slot };
}

static inline bool unwind_rule_set_slots(UnwindRule *rule, SavedSlots slots)
{
    rule->fp_slot = (int16_t)slots.fp;
    /* A lost base register is no reason to stop: hardly any caller needs it. */
    rule->base_slot = (int8_t)(slots.base == (int8_t)slots.base ? slots.base : 0);
    return slots.return_address == -1 && slots.fp == rule->fp_slot;
}

static inline SignalLayout arch_signal_layout(unsigned word_size)
{
    return word_size == 8 ? (SignalLayout){ 8, -40, -32, 0 } : (SignalLayout){ 28, -4, 4, 0 };
}

static inline uintptr_t arch_strip_signature(uintptr_t address)
{
    return address;
}

#endif
