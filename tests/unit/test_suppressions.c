/* The index of suppressions against a plain search, on seeded random globs and stacks. */
#include <fnmatch.h>

#include "profile/verdict/glob_index.h"
#include "profile/verdict/suppressions.h"

static char *random_text(GRand *random, const char *const *parts, int count, int longest)
{
    GString *text = g_string_new(NULL);

    for (int left = g_rand_int_range(random, 0, longest + 1); left > 0; left--)
        g_string_append(text, parts[g_rand_int_range(random, 0, count)]);
    return g_string_free(text, false);
}

static void test_glob_index_agrees_with_fnmatch(void)
{
    static const char *const parts[] = { "a", "b", "\xe9", "?", "*", "\\?" };
    g_autoptr(GRand) random = g_rand_new_with_seed(1);
    g_autoptr(GHashTable) globs = g_hash_table_new(NULL, NULL);
    g_autoptr(GPtrArray) owned = g_ptr_array_new_with_free_func(g_free);
    GlobIndex *index = glob_index_new();

    for (int i = 0; i < 500; i++) {
        char *glob = random_text(random, parts, 6, 5);

        g_ptr_array_add(owned, glob);
        g_hash_table_insert(globs, GUINT_TO_POINTER(glob_index_add(index, glob)), glob);
    }
    for (int i = 0; i < 500; i++) {
        g_autofree char *text = random_text(random, parts, 4, 7);
        const GArray *found = glob_index_find(index, text);
        guint expected = 0;

        for (guint number = 1; number <= g_hash_table_size(globs); number++)
            expected += !fnmatch(g_hash_table_lookup(globs, GUINT_TO_POINTER(number)), text, 0);
        g_assert_cmpuint(found->len, ==, expected);
        for (guint each = 0; each < found->len; each++) {
            const uint32_t number = g_array_index(found, uint32_t, each);

            g_assert_false(fnmatch(g_hash_table_lookup(globs, GUINT_TO_POINTER(number)), text, 0));
        }
    }
    glob_index_free(index);
}

/* Each letter of `names` is a function, leaf first. */
static uint32_t add_stack(Profile *profile, const char *names)
{
    uint32_t stack = 0;

    for (size_t i = strlen(names); i-- > 0;) {
        const ProfileSource source = { profile_intern(profile, (char[]){ names[i], 0 }), "", "" };
        const uint32_t frame =
            g_array_append_vals(profile->frames, &(ProfileFrame){ 0 }, 1)->len - 1;

        profile_name_frame(profile, frame, &source);
        stack = g_array_append_vals(profile->stacks, &(StackRecord){ stack, frame }, 1)->len - 1;
    }
    return stack;
}

/* With one letter for a frame and * for "...", an entry is a glob for the start of a stack. */
static void test_first_matching_entry_is_found(void)
{
    static const char *const parts[] = { "a", "b", "c", "?", "*" };
    g_autoptr(GRand) random = g_rand_new_with_seed(2);
    g_autoptr(Profile) profile = profile_new();
    g_autoptr(Suppressions) suppressions = suppressions_new();
    g_autoptr(GPtrArray) globs = g_ptr_array_new_with_free_func(g_free);

    while (globs->len < 60) {
        g_autofree char *frames = random_text(random, parts, 5, 7);
        g_autoptr(GString) entry = g_string_new("{\nname\nplugprof:fd\n");

        if (strlen(frames) < 6)
            continue;
        for (const char *frame = frames; *frame; frame++)
            g_string_append_printf(entry, *frame == '*' ? "...\n" : "fun:%c\n", *frame);
        g_string_append(entry, "}\n");
        g_assert_true(suppressions_parse(suppressions, entry->str, entry->len, "file", NULL));
        g_ptr_array_add(globs, g_strconcat(frames, "*", NULL));
    }

    g_autoptr(SuppressionMatcher) matcher = suppression_matcher_new(suppressions);
    for (int i = 0; i < 2000; i++) {
        g_autofree char *names = random_text(random, parts, 3, 8);
        SuppressionQuery query = { profile, FINDING_DESCRIPTOR, add_stack(profile, names), "" };
        int expected = -1;

        for (guint each = globs->len; each-- > 0;)
            if (fnmatch(globs->pdata[each], names, 0) == 0)
                expected = (int)each;
        g_assert_cmpint(suppression_matcher_find(matcher, &query), ==, expected);
        query.kind = FINDING_TIMER;
        g_assert_cmpint(suppression_matcher_find(matcher, &query), ==, -1);
    }
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/suppressions/glob_index_agrees_with_fnmatch",
                    test_glob_index_agrees_with_fnmatch);
    g_test_add_func("/suppressions/first_matching_entry_is_found",
                    test_first_matching_entry_is_found);
    return g_test_run();
}
