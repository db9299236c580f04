/* Each row of finding_kinds.def, against the suppression and the baseline that are made from it. */
#include <stdlib.h>

#include "report/verdict/baseline.h"
#include "report/verdict/formats.h"

/* One finding of /a.so. Its frame is in the module with that `role`; with -1 it has no stack. */
static Profile *profile_with(FindingKind kind, int role)
{
    Profile *profile = profile_new();
    const ProfileModule modules[] = { { "/a.so", "a.so", "", MODULE_PLUGIN },
                                      { "/host", "host", "", MODULE_HOST } };
    const ProfileFrame frame = { .module = role == MODULE_PLUGIN ? 1 : 2 };
    const ProfileFinding finding = { { .plugin = 1,
                                       .stack = role >= 0,
                                       .load = 1,
                                       .kind = kind,
                                       .count = 1,
                                       .bytes = 8,
                                       .subject = "",
                                       .detail = "",
                                       .flags = FINDING_GROWN } };

    g_array_append_vals(profile->modules, modules, G_N_ELEMENTS(modules));
    g_array_append_val(profile->frames, frame);
    profile_name_frame(profile, 1, &(ProfileSource){ profile_intern(profile, "work"), "", "" });
    g_array_append_vals(profile->stacks, &(StackRecord){ 0, 1 }, 1);
    g_array_append_val(profile->findings, finding);
    return profile;
}

static unsigned graver_than_notes(const Verdict *verdict)
{
    return verdict->counts[SEVERITY_ERROR] + verdict->counts[SEVERITY_WARNING];
}

static void assert_suppression_hides(const Verdict *verdict)
{
    g_autoptr(Suppressions) suppressions = suppressions_new();
    char *text = NULL;
    size_t size;
    FILE *out = open_memstream(&text, &size);

    verdict_write_suppressions(verdict, out);
    g_assert_cmpint(fclose(out), ==, 0);
    g_test_message("%s", text);
    g_assert_true(suppressions_parse(suppressions, text, size, "generated", NULL));
    free(text);

    g_autoptr(Verdict) after = verdict_new(verdict->profile, &(VerdictOptions){ suppressions });
    g_assert_cmpuint(graver_than_notes(after), ==, 0);
}

static void assert_baseline_holds(Verdict *verdict)
{
    g_autoptr(json_t) baseline = json_of_verdict(verdict);

    baseline_apply(baseline, "baseline", false, verdict);
    g_assert_cmpuint(graver_than_notes(verdict), ==, 0);
    g_assert_cmpuint(verdict->baseline->known, ==, 1);
}

static void test_every_kind(const void *role)
{
    for (FindingKind kind = 0; kind < FINDING_KIND_LIMIT; kind++) {
        if (!finding_kind_info(kind) || finding_kind_info(kind)->severity == SEVERITY_NOTE)
            continue;

        g_autoptr(Profile) profile = profile_with(kind, GPOINTER_TO_INT(role));
        g_autoptr(Verdict) verdict = verdict_new(profile, NULL);

        g_assert_cmpuint(graver_than_notes(verdict), ==, 1);
        assert_suppression_hides(verdict);
        assert_baseline_holds(verdict);
    }
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add_data_func("/in_the_plugin", GINT_TO_POINTER(MODULE_PLUGIN), test_every_kind);
    g_test_add_data_func("/in_the_host", GINT_TO_POINTER(MODULE_HOST), test_every_kind);
    g_test_add_data_func("/with_no_stack", GINT_TO_POINTER(-1), test_every_kind);
    return g_test_run();
}
