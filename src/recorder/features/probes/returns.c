#include "recorder/features/probes/returns.h"

#include "arch/frame_use.h"
#include "recorder/hosts/libc.h"

enum { MAX_COPIED_BYTES = 512, LONGEST_MEASURED = 256 << 10 };

typedef struct {
    const Module *module;
    uint64_t address, size; /* in the module's file */
} CodeRange;

/* A function, or the cold part of one. */
typedef struct {
    CodeRange range;
    FrameUse use;
    bool jumps_to_loader;
    GArray *next; /* the CodeRange of each function that it jumps to */
} ScannedCode;

typedef struct {
    CodeRange range;
    bool is_certain; /* an import of its name can lead to no other code */
} Export;

struct ReturnCheck {
    const AddressSpace *space;
    GHashTable *scanned; /* a set of ScannedCode, by their range */
    GHashTable *exports; /* name -> Export, with no module if there is none */
};

static guint hash_range(const void *range)
{
    return (guint)((const CodeRange *)range)->address;
}

static gboolean is_same_range(const void *a, const void *b)
{
    const CodeRange *one = a, *other = b;

    return one->module == other->module && one->address == other->address;
}

static void free_scanned(void *code)
{
    g_array_unref(((ScannedCode *)code)->next);
    g_free(code);
}

ReturnCheck *return_check_new(const AddressSpace *space)
{
    ReturnCheck *check = g_new(ReturnCheck, 1);

    *check =
        (ReturnCheck){ space, g_hash_table_new_full(hash_range, is_same_range, free_scanned, NULL),
                       g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free) };
    return check;
}

void return_check_free(ReturnCheck *check)
{
    g_hash_table_unref(check->exports);
    g_hash_table_unref(check->scanned);
    g_free(check);
}

typedef struct {
    Export *first;
    const Module *module;
} ExportSearch;

static bool add_export(const ImageSymbol *symbol, void *data)
{
    const ExportSearch *search = data;
    Export *first = search->first;
    const Export found = { { search->module, symbol->address, symbol->size },
                           !symbol->is_indirect };

    if (!symbol->is_function || !symbol->is_exported)
        return true;
    if (first->range.module)
        first->is_certain &= is_same_range(&first->range, &found.range);
    else
        *first = found;
    return true;
}

/* The first definition in the order of loading. The agent's are left out: it knows of thunks. */
static const Export *find_export(ReturnCheck *check, const char *name)
{
    Export *first = g_hash_table_lookup(check->exports, name);

    if (!first) {
        first = g_new0(Export, 1);
        g_hash_table_insert(check->exports, g_strdup(name), first);
        for (EACH_LOAD(load, check->space)) {
            const Module *module = load->module;

            if (module->image && !module->is_agent)
                image_foreach_named(module->image, name, add_export,
                                    &(ExportSearch){ first, module });
        }
    }
    return first->range.module ? first : NULL;
}

/* Shortens the range to what its segment has. NULL if none has its start. */
static const uint8_t *bytes_of(CodeRange *range)
{
    const ImageFacts *facts = image_facts(range->module->image);

    for (const ImageSegment *segment = facts->segments;
         segment < facts->segments + facts->segment_count; segment++) {
        const uint64_t offset = range->address - segment->address;

        if (offset < segment->file_size) {
            const uint8_t *bytes = image_segment_bytes(range->module->image, segment);

            range->size = MIN(range->size, segment->file_size - offset);
            return bytes ? bytes + offset : NULL;
        }
    }
    return NULL;
}

uint64_t function_size(const Module *module, uint64_t address)
{
    const uint64_t size = image_function_size(module->image, address);
    CodeRange limit = { module, address, LONGEST_MEASURED };
    const uint8_t *bytes = size ? NULL : bytes_of(&limit);

    return bytes ? arch_measure_function(image_facts(module->image)->arch,
                                         &(FunctionCode){ bytes, address, limit.size })
                 : size;
}

static bool find_jump_target(const Module *module, JumpTarget target, CodeRange *range)
{
    uint64_t address = target.address;
    ImageSymbol symbol;

    if (image_function_start(module->image, address, &address))
        *range = (CodeRange){ module, address, image_function_size(module->image, address) };
    else if (image_symbol_at(module->image, address, &symbol) && symbol.is_function)
        *range = (CodeRange){ module, symbol.address, symbol.size };
    else if (target.is_tail_call)
        *range = (CodeRange){ module, address, function_size(module, address) };
    else
        return false;
    return true;
}

static void add_exit(ReturnCheck *check, ScannedCode *code, JumpTarget target)
{
    const Module *module = code->range.module;
    const char *import = image_import_at(module->image, target.address, target.is_slot);
    CodeRange local;

    if (!import && !target.is_slot && find_jump_target(module, target, &local)) {
        g_array_append_val(code->next, local);
        return;
    }

    const Export *definition = import ? find_export(check, import) : NULL;
    if (!definition || !definition->is_certain)
        code->use.argument_bytes = ARGUMENT_BYTES_UNKNOWN;
    if (import)
        code->jumps_to_loader |= libc_function_named(import)->acts_for_caller;
    if (definition)
        g_array_append_val(code->next, definition->range);
}

typedef struct {
    Image *image;
    uint64_t start, end; /* where `rule` holds */
    UnwindRule rule;
} RuleCursor;

static UnwindRule rule_at(void *data, uint64_t address)
{
    RuleCursor *cursor = data;

    if (address < cursor->start || address >= cursor->end) {
        const ImageRule found = image_rule(cursor->image, address);

        *cursor = (RuleCursor){ cursor->image, address, address + found.after + 1, found.rule };
        if (found.base_register >= 0)
            cursor->rule.kind = RULE_STUCK;
    }
    return cursor->rule;
}

static const ScannedCode *scan(ReturnCheck *check, CodeRange range)
{
    ScannedCode *code = g_hash_table_lookup(check->scanned, &range);

    if (code)
        return code;

    RuleCursor cursor = { range.module->image };
    const uint8_t *bytes = bytes_of(&range);
    const FunctionCode function = { bytes, range.address, range.size, rule_at, &cursor };
    g_autoptr(GArray) exits = g_array_new(false, false, sizeof(JumpTarget));

    code = g_new(ScannedCode, 1);
    *code = (ScannedCode){ range,
                           { .argument_bytes = ARGUMENT_BYTES_UNKNOWN },
                           .next = g_array_new(false, false, sizeof(CodeRange)) };
    if (function.bytes && function.size)
        code->use = arch_find_frame_use(image_facts(cursor.image)->arch, &function, exits);
    for (guint i = 0; i < exits->len; i++)
        add_exit(check, code, g_array_index(exits, JumpTarget, i));
    /* But for the loader's functions, what libc does with a return address works with a thunk too.
     * It may save it, though, and then the frame must stay where it is. */
    if (module_has(range.module, TRAIT_LIBC_PART) &&
        (code->use.uses_return_address || code->jumps_to_loader)) {
        code->use = (FrameUse){ .argument_bytes = ARGUMENT_BYTES_UNKNOWN };
        code->jumps_to_loader = false;
    }
    g_hash_table_add(check->scanned, code);
    return code;
}

const char *return_check_function(ReturnCheck *check, const Module *module, uint64_t address,
                                  uint64_t size, uint32_t *stack_words)
{
    g_autoptr(GPtrArray) reached = g_ptr_array_new();
    const unsigned word = image_facts(module->image)->word_size;
    uint32_t bytes = 0;

    g_ptr_array_add(reached, (void *)scan(check, (CodeRange){ module, address, size }));
    for (guint i = 0; i < reached->len; i++) {
        const ScannedCode *code = reached->pdata[i];

        if (code->use.uses_return_address)
            return i ? "it jumps to code that reads its return address"
                     : "it reads its return address";
        if (code->jumps_to_loader)
            return "it jumps to dlopen, dlsym or the like, which act on its return address. Build "
                   "it with -fno-optimize-sibling-calls";
        bytes = MAX(bytes, code->use.argument_bytes);
        for (guint j = 0; j < code->next->len; j++) {
            const ScannedCode *next = scan(check, g_array_index(code->next, CodeRange, j));

            if (!g_ptr_array_find(reached, next, NULL))
                g_ptr_array_add(reached, (void *)next);
        }
    }
    *stack_words = bytes <= MAX_COPIED_BYTES ? (bytes + word - 1) / word : PROBE_WORDS_UNKNOWN;
    return NULL;
}

const char *return_check_import(ReturnCheck *check, const char *name, uint32_t *stack_words)
{
    const Export *found = find_export(check, name);
    const CodeRange *definition = found ? &found->range : NULL;

    *stack_words = PROBE_WORDS_UNKNOWN;
    if (libc_function_named(name)->acts_for_caller)
        return "it acts on its return address";
    return definition && !module_has(definition->module, TRAIT_LIBC_PART)
               ? return_check_function(check, definition->module, definition->address,
                                       definition->size, stack_words)
               : NULL;
}
