#include "recorder/hosts/conventions.h"

#include <glib.h>

/* clang-format off */
static const char *const patterns[CONVENTION_COUNT] = {
    [CONVENTION_INITIALISER] =
        "(^|[^a-z])(init|regist)|Init|Regist|OnLoad"
        "|^boot_"     /* Perl */
        "|^luaopen_", /* Lua */
    [CONVENTION_CALLS_INITIALISER] =
        "^PyModule_ExecDef$"
        "|^ap_run_(pre_config|post_config|child_init)$", /* Apache */
    [CONVENTION_REGISTERS] = "(?i)regist|define|intern(?!al)|create_reference",
    [CONVENTION_CREATES] = "(?i:alloc|dup|new|create|copy|clone|printf)|From|_from_",
    [CONVENTION_BYPASSES_COLLECTOR] =
        "^(ruby_(sized_)?x|objspace_x|ruby_strdup|(rb_)?st_|rb_data_.*alloc|onig_new)", /* Ruby */
    [CONVENTION_KEEPS_OPAQUE_DATA] = "^CRYPTO_get_ex_new_index$", /* OpenSSL */
};

/* Each host is known by a symbol that it defines. */
static const struct {
    const char *symbol;
    Habit habit;
} habits[] = {
    { "rb_gc_mark", HABIT_ABANDONS_OBJECTS },
    { "PyUnicode_InternInPlace", HABIT_IMMORTAL_OBJECTS },
    { "php_module_shutdown", HABIT_UNLOADS_AT_SHUTDOWN },
    { "ap_run_post_config", HABIT_UNLOADS_AT_SHUTDOWN },
    { "ap_run_post_config", HABIT_REFILLS_STATICS },
};
/* clang-format on */

bool follows_convention(const char *function, Convention convention)
{
    static GRegex *compiled[CONVENTION_COUNT];

    if (!compiled[convention])
        compiled[convention] = g_regex_new(patterns[convention], G_REGEX_RAW, 0, NULL);
    return function && g_regex_match(compiled[convention], function, 0, NULL);
}

bool has_habit(Image *image, Habit habit)
{
    static GHashTable *known; /* Image -> a bit for each Habit */
    ImageSymbol symbol;

    if (!image)
        return false;
    if (!known)
        known = g_hash_table_new(NULL, NULL);
    if (!g_hash_table_contains(known, image)) {
        unsigned found = 0;

        for (size_t i = 0; i < G_N_ELEMENTS(habits); i++)
            if (image_find_symbol(image, habits[i].symbol, &symbol))
                found |= 1U << habits[i].habit;
        g_hash_table_insert(known, image, GUINT_TO_POINTER(found));
    }
    return GPOINTER_TO_UINT(g_hash_table_lookup(known, image)) & 1U << habit;
}
