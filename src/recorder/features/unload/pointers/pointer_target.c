#include "recorder/features/unload/pointers/pointer_target.h"

enum { STRING_SHOWN = 40 };

static PointerTarget named(ProcessCheck *check, TargetKind kind, const char *noun,
                           const Module *module, uint64_t address)
{
    const char *name = check_symbol_name(check, module, address);

    return (PointerTarget){ kind, .text = check_has_symbol(module, address)
                                              ? check_text(check, "the %s `%s`", noun, name)
                                              : check_text(check, "the %s at %s", noun, name) };
}

static PointerTarget string_target(ProcessCheck *check, const char *string)
{
    const bool is_long = g_utf8_strlen(string, -1) > STRING_SHOWN;
    g_autofree char *shown = g_utf8_substring(string, 0, is_long ? STRING_SHOWN : -1);

    return (PointerTarget){ TARGET_STRING,
                            .text = check_text(check, "the string \"%s%s\"",
                                               g_strdelimit(shown, "\t\n\v\f\r", ' '),
                                               is_long ? "..." : "") };
}

static PointerTarget vtable_target(ProcessCheck *check, const ImageSymbol *symbol)
{
    g_autofree char *name = demangle(symbol->name);
    const char *lead = "vtable for ";

    return (PointerTarget){
        TARGET_VTABLE,
        .text = check_text(check, "%s", name + (g_str_has_prefix(name, lead) ? strlen(lead) : 0))
    };
}

/* A pointer to a function points to its first instruction. Any other is a return address. */
static bool begins_function(Image *image, uint64_t address, const ImageSymbol *symbol)
{
    uint64_t start;

    return symbol ? symbol->address == address
                  : image_function_start(image, address, &start) && start == address;
}

static PointerTarget classify(ProcessCheck *check, const Module *module, uint64_t address,
                              const ImageSymbol *symbol)
{
    const ImageContent content = image_content_at(module->image, address);
    const bool begins_symbol = symbol && symbol->address == address;

    if (content.kind == CONTENT_NONE)
        return (PointerTarget){ TARGET_NONE };
    if (content.kind == CONTENT_CODE || content.kind == CONTENT_UNKNOWN) {
        if (begins_function(module->image, address, symbol) && (!symbol || symbol->is_function))
            return named(check, TARGET_FUNCTION, "function", module, address);
        if (content.kind == CONTENT_CODE || !begins_symbol)
            return (PointerTarget){ TARGET_NONE };
    }
    if (symbol && g_str_has_prefix(symbol->name, "_ZTV"))
        return vtable_target(check, symbol);
    if (content.kind == CONTENT_STRING && !symbol)
        return string_target(check, content.string);
    if (content.kind != CONTENT_VARIABLE)
        return named(check, TARGET_DATA, "constant", module, address);
    if ((!symbol || !symbol->size || g_str_equal(symbol->name, "__dso_handle")) &&
        image_points_to_itself(module->image, address))
        return (PointerTarget){ TARGET_HANDLE };
    return named(check, begins_symbol ? TARGET_DATA : TARGET_BUFFER, "variable", module, address);
}

PointerTarget pointer_target_at(ProcessCheck *check, const Module *module, uint64_t address)
{
    ImageSymbol symbol;
    const bool has_symbol = image_symbol_at(module->image, address, &symbol);
    PointerTarget target = classify(check, module, address, has_symbol ? &symbol : NULL);

    target.is_exported = has_symbol && symbol.is_exported && symbol.address == address;
    /* To hand out the address of an exported symbol, the library needs a relocation for it. */
    if (target.is_exported && target.kind > TARGET_EXPORT &&
        !image_takes_address(module->image, address))
        target.kind = TARGET_EXPORT;
    return target;
}
