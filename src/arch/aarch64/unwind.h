/* AArch64, for arch/unwind.h, which states the contract. Include that file, not this. */
#ifndef PLUGPROF_ARCH_AARCH64_UNWIND_H
#define PLUGPROF_ARCH_AARCH64_UNWIND_H

#define ARCH_HAS_LINK_REGISTER 1

/* x29 and x30 are saved close together, but far from the CFA in a large frame. */
typedef struct {
    int32_t offset;
    int16_t return_slot;
    int8_t fp_distance; /* from that slot; 0 if x29 is not saved */
    uint8_t kind;       /* a RuleKind */
} UnwindRule;

static inline SavedSlots unwind_rule_slots(UnwindRule rule)
{
    return (SavedSlots){ rule.return_slot,
                         rule.fp_distance ? rule.return_slot + rule.fp_distance : 0, 0 };
}

static inline bool unwind_rule_set_slots(UnwindRule *rule, SavedSlots slots)
{
    const int64_t distance = slots.fp ? slots.fp - slots.return_address : 0;

    rule->return_slot = (int16_t)slots.return_address;
    rule->fp_distance = (int8_t)distance;
    return rule->return_slot == slots.return_address && rule->fp_distance == distance;
}

static inline SignalLayout arch_signal_layout(unsigned word_size)
{
    (void)word_size;
    return (SignalLayout){ .pc = 8, .fp = -16, .link = -8 };
}

/* xpaclri, which a processor without pointer authentication takes for a no-op. */
static inline uintptr_t arch_strip_signature(uintptr_t address)
{
    __asm__("mov x30, %0; hint 7; mov %0, x30" : "+r"(address) : : "x30");
    return address;
}

#endif
