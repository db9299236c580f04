#include "agent/os/seccomp.h"

#include <linux/seccomp.h>
#include <stdatomic.h>
#include <string.h>

#include "agent/os/system.h"
#include "arch/native.h"

struct SeccompFilter {
    SeccompFilter *older;
    _Atomic bool removed;
    unsigned length;
    struct sock_filter code[];
};

/* Never unlinked or unmapped: another thread may be running one. */
static SeccompFilter *_Atomic newest;
/* How many filters were added that have no copy. */
static _Atomic unsigned uncopied;

SeccompFilter *seccomp_add(const struct sock_fprog *program)
{
    KEEP_ERRNO();
    const size_t size = program ? program->len * sizeof *program->filter : 0;
    SeccompFilter *filter =
        program ? system_map(NULL, sizeof *filter + size, MAP_PRIVATE | MAP_ANONYMOUS, -1) : NULL;

    if (!filter) {
        uncopied++;
        return NULL;
    }
    filter->length = program->len;
    memcpy(filter->code, program->filter, size);
    filter->older = newest;
    while (!atomic_compare_exchange_weak(&newest, &filter->older, filter))
        continue;
    return filter;
}

void seccomp_remove(SeccompFilter *filter)
{
    if (filter)
        filter->removed = true;
    else
        uncopied--;
}

/* The state of the classic BPF machine. */
typedef struct {
    uint32_t a, x;
    uint32_t scratch[BPF_MEMWORDS];
} Machine;

static uint32_t load(const Machine *machine, struct sock_filter op, const struct seccomp_data *data)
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

static uint32_t compute(unsigned operation, uint32_t a, uint32_t operand)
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

static uint32_t jump_distance(struct sock_filter op, uint32_t a, uint32_t operand)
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

/* The kernel has yet to validate the program when it is added, so nothing about it is assumed. */
static uint32_t run(const SeccompFilter *filter, const struct seccomp_data *data)
{
    Machine machine = { 0 };

    for (uint64_t pc = 0; pc < filter->length; pc++) {
        const struct sock_filter op = filter->code[pc];
        const uint32_t operand = BPF_SRC(op.code) == BPF_X ? machine.x : op.k;

        switch (BPF_CLASS(op.code)) {
        case BPF_LD:
            machine.a = load(&machine, op, data);
            break;
        case BPF_LDX:
            machine.x = load(&machine, op, data);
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
            machine.a = compute(BPF_OP(op.code), machine.a, operand);
            break;
        case BPF_JMP:
            pc += jump_distance(op, machine.a, operand);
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

static bool passes(const SystemCall *call, bool may_fail)
{
    const SeccompFilter *filter = newest;

    if (LIKELY(!filter) || uncopied)
        return !uncopied;

    struct seccomp_data data = { (int)call->words[0], ARCH_AUDIT, (uintptr_t)arch_system_call };
    for (size_t i = 0; i < 6; i++)
        data.args[i] = (unsigned long)call->words[i + 1];

    for (; filter; filter = filter->older) {
        const uint32_t action =
            filter->removed ? SECCOMP_RET_ALLOW : run(filter, &data) & SECCOMP_RET_ACTION_FULL;

        if (action != SECCOMP_RET_ALLOW && action != SECCOMP_RET_LOG &&
            !(may_fail && action == SECCOMP_RET_ERRNO))
            return false;
    }
    return true;
}

bool seccomp_allows(const SystemCall *call)
{
    return passes(call, false);
}

bool seccomp_is_harmless(const SystemCall *call)
{
    return passes(call, true);
}
