/* Runs a seccomp filter, to learn what a system call would bring about without making it. */
#ifndef PLUGPROF_WIRE_SECCOMP_FILTER_H
#define PLUGPROF_WIRE_SECCOMP_FILTER_H

#include <linux/filter.h>
#include <linux/seccomp.h>
#include <stdint.h>
#include <string.h>

/* The state of the classic BPF machine. */
typedef struct {
    uint32_t a, x;
    uint32_t scratch[BPF_MEMWORDS];
} BpfMachine;

static inline uint32_t bpf_load(const BpfMachine *machine, struct sock_filter op,
                                const struct seccomp_data *data)
{
    uint32_t word = 0;

    switch (BPF_MODE(op.code)) {
    case BPF_ABS:
        if (op.k <= sizeof *data - sizeof word)
            memcpy(&word, (const char *)data + op.k, sizeof word);
        return word;
    case BPF_MEM:
        return machine->scratch[op.k % BPF_MEMWORDS];
    case BPF_LEN:
        return sizeof *data;
    default:
        return op.k;
    }
}

static inline uint32_t bpf_compute(unsigned operation, uint32_t a, uint32_t operand)
{
    switch (operation) {
    case BPF_ADD:
        return a + operand;
    case BPF_SUB:
        return a - operand;
    case BPF_MUL:
        return a * operand;
    case BPF_DIV:
        return a / operand;
    case BPF_AND:
        return a & operand;
    case BPF_OR:
        return a | operand;
    case BPF_XOR:
        return a ^ operand;
    case BPF_LSH:
        return a << operand % 32;
    case BPF_RSH:
        return a >> operand % 32;
    default:
        return -a;
    }
}

static inline uint32_t bpf_jump_distance(struct sock_filter op, uint32_t a, uint32_t operand)
{
    switch (BPF_OP(op.code)) {
    case BPF_JEQ:
        return a == operand ? op.jt : op.jf;
    case BPF_JGT:
        return a > operand ? op.jt : op.jf;
    case BPF_JGE:
        return a >= operand ? op.jt : op.jf;
    case BPF_JSET:
        return a & operand ? op.jt : op.jf;
    default:
        return op.k;
    }
}

/* The filter's answer. The kernel may have yet to validate it, so nothing about it is assumed. */
static inline uint32_t seccomp_run(const struct sock_filter *code, size_t length,
                                   const struct seccomp_data *data)
{
    BpfMachine machine = { 0 };

    for (uint64_t pc = 0; pc < length; pc++) {
        const struct sock_filter op = code[pc];
        const uint32_t operand = BPF_SRC(op.code) == BPF_X ? machine.x : op.k;

        switch (BPF_CLASS(op.code)) {
        case BPF_LD:
            machine.a = bpf_load(&machine, op, data);
            break;
        case BPF_LDX:
            machine.x = bpf_load(&machine, op, data);
            break;
        case BPF_ST:
            machine.scratch[op.k % BPF_MEMWORDS] = machine.a;
            break;
        case BPF_STX:
            machine.scratch[op.k % BPF_MEMWORDS] = machine.x;
            break;
        case BPF_ALU:
            if (BPF_OP(op.code) == BPF_DIV && !operand)
                return SECCOMP_RET_KILL_THREAD;
            machine.a = bpf_compute(BPF_OP(op.code), machine.a, operand);
            break;
        case BPF_JMP:
            pc += bpf_jump_distance(op, machine.a, operand);
            break;
        case BPF_RET:
            return BPF_RVAL(op.code) == BPF_A ? machine.a : op.k;
        default:
            if (BPF_MISCOP(op.code) == BPF_TAX)
                machine.x = machine.a;
            else
                machine.a = machine.x;
        }
    }
    return SECCOMP_RET_KILL_THREAD;
}

#endif
