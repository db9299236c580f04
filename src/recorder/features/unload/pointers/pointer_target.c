#include "recorder/features/unload/pointers/pointer_target.h"

enum { STRING_SHOWN = 40 };

/* A pointer to a function points to its first instruction. Any other is a return address. */
static bool begins_function(Image *image, uint64_t address, const ImageSymbol *symbol)
{
    uint64_t start;

    return symbol ? symbol->address == address
                  : image_function_start(image, address, &start) && start == address;
}

static TargetKind classify(Image *image, uint64_t address, const ImageSymbol *symbol)
{
    const ImageContent content = image_content_at(image, address);
    const bool begins_symbol = symbol && symbol->address == address;

    if (content.kind == CONTENT_NONE)
        return TARGET_NONE;
    if (content.kind == CONTENT_CODE || content.kind == CONTENT_UNKNOWN) {
        if (begins_function(image, address, symbol) && (!symbol || symbol->is_function))
            return TARGET_FUNCTION;
        if (content.kind == CONTENT_CODE || !begins_symbol)
            return TARGET_NONE;
    }
    if (symbol && g_str_has_prefix(symbol->name, "_ZTV"))
        return TARGET_VTABLE;
    if (content.kind == CONTENT_STRING && !symbol)
        return TARGET_STRING;
    if (content.kind != CONTENT_VARIABLE)
        return TARGET_DATA;
    if ((!symbol || !symbol->size || g_str_equal(symbol->name, "__dso_handle")) &&
        image_points_to_itself(image, address))
        return TARGET_HANDLE;
    return begins_symbol ? TARGET_DATA : TARGET_BUFFER;
}

PointerTarget pointer_target_at(const Module *module, uint64_t address)
{
    ImageSymbol symbol;
    const bool has_symbol = image_symbol_at(module->image, address, &symbol);
    PointerTarget target = { classify(module->image, address, has_symbol ? &symbol : NULL),
                             has_symbol && symbol.is_exported && symbol.address == address };

    /* To hand out the address of an exported symbol, the library needs a relocation for it. */
    if (target.is_exported && target.kind > TARGET_EXPORT &&
        !image_takes_address(module->image, address))
        target.kind = TARGET_EXPORT;
    return target;
}

static const char *describe_string(ProcessCheck *check, const char *string)
{
    const bool is_long = g_utf8_strlen(string, -1) > STRING_SHOWN;
    g_autofree char *shown = g_utf8_substring(string, 0, is_long ? STRING_SHOWN : -1);

    return check_text(check, "the string \"%s%s\"", g_strdelimit(shown, "\t\n\v\f\r", ' '),
                      is_long ? "..." : "");
}

const char *pointer_target_describe(ProcessCheck *check, const Module *module, uint64_t address,
                                    TargetKind kind)
{
    const ImageContent content = image_content_at(module->image, address);
    const char *name = check_symbol_name(check, module, address), *lead = "vtable for ";
    const char *noun = kind == TARGET_FUNCTION            ? "function"
                       : content.kind == CONTENT_VARIABLE ? "variable"
                                                          : "constant";

    if (kind == TARGET_STRING && content.kind == CONTENT_STRING)
        return describe_string(check, content.string);
    if (kind == TARGET_VTABLE)
        return name + (g_str_has_prefix(name, lead) ? strlen(lead) : 0);
    return check_has_symbol(module, address) ? check_text(check, "the %s `%s`", noun, name)
                                             : check_text(check, "the %s at %s", noun, name);
}
