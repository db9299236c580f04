#include "profile/short_name.h"
#include "report/text.h"

static void expect(char *got, const char *wanted)
{
    g_assert_cmpstr(got, ==, wanted);
    g_free(got);
}

static void test_short_names_keep_what_tells_functions_apart(void)
{
    static const char *const cases[][2] = {
        { "plain", "plain" },
        { "a::B<int, c<d> >::run(int (*)(char)) const", "a::B<>::run" },
        { "std::pair<a, b> ns::make<a>(a&&)", "ns::make<>" },
        { "(anonymous namespace)::Pass::run(F&)", "(anonymous namespace)::Pass::run" },
        { "void (anonymous namespace)::f<int>(int)", "(anonymous namespace)::f<>" },
        { "f(int)::{lambda(int)#1}::operator()(int) const", "f::{lambda#1}::operator()" },
        { "Stream::operator<<(int)", "Stream::operator<<" },
        { "bool operator< <A>(A, A)", "operator< <>" },
        { "Pointer<T>::operator->()", "Pointer<>::operator->" },
        { "operator new(unsigned long)", "operator new" },
        { "std::vector<my_operator>::push_back(my_operator&&)", "std::vector<>::push_back" },
        { "binary_operator<int>::apply(int)", "binary_operator<>::apply" },
        { "operators::Sum operators::add<int>(int)", "operators::add<>" },
        { "<alloc::vec::Vec<T> as Drop>::drop", "<alloc::vec::Vec<> as Drop>::drop" },
        { "[region load (cold)]", "[region load (cold)]" },
        { "unbalanced<a(b", "unbalanced<a(b" },
    };

    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++)
        expect(function_short_name(cases[i][0]), cases[i][1]);
}

static void test_amounts_keep_three_digits(void)
{
    expect(text_amount(-1234567, UNIT_COUNT), "-1,234,567");
    expect(text_amount(-123, UNIT_COUNT), "-123");
    expect(text_amount(99999, UNIT_BYTES), "99,999 B");
    expect(text_amount(1527296, UNIT_BYTES), "1.46 MiB");
    expect(text_amount(999600000, UNIT_NANOSECONDS), "1.00 s");
    expect(text_amount(9996000, UNIT_NANOSECONDS), "10.0 ms");
}

static void test_text_is_cut_by_columns(void)
{
    expect(text_fit("abcdef", 6, false), "abcdef");
    expect(text_fit("abcdef", 4, false), "abc…");
    expect(text_fit("abcdef", 4, true), "…def");
    expect(text_fit("日本語です", 6, false), "日本…");
    expect(text_fit("日本語です", 6, true), "…です");
}

static void test_shell_reads_a_quoted_word_back(void)
{
    static const char *const words[] = { "plain.plugprof", "a b", "it's $(x)", "\\'\n\377a", "" };

    for (size_t i = 0; i < G_N_ELEMENTS(words); i++) {
        g_autofree char *quoted = text_for_shell(words[i]);
        g_autofree char *script = g_strconcat("printf %s ", quoted, NULL);
        char *echoed = NULL;

        g_assert_true(g_spawn_sync(NULL, (char *[]){ "bash", "-c", script, NULL }, NULL,
                                   G_SPAWN_SEARCH_PATH, NULL, NULL, &echoed, NULL, NULL, NULL));
        expect(echoed, words[i]);
        expect(text_printable(quoted), quoted);
    }
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/short_names_keep_what_tells_functions_apart",
                    test_short_names_keep_what_tells_functions_apart);
    g_test_add_func("/amounts_keep_three_digits", test_amounts_keep_three_digits);
    g_test_add_func("/text_is_cut_by_columns", test_text_is_cut_by_columns);
    g_test_add_func("/shell_reads_a_quoted_word_back", test_shell_reads_a_quoted_word_back);
    return g_test_run();
}
