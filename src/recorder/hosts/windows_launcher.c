#include "recorder/hosts/windows_launcher.h"

#include <string.h>

/* Wine loads its own opengl32.dll or dxgi.dll in place of any file of that name. With "n,b", a DLL
 * that wraps the system's can still load that. */
static void prefer_to_builtin(const char *dll)
{
    const char *name = basename(dll), *others = g_getenv("WINEDLLOVERRIDES");

    if (strpbrk(name, ";=, \t")) /* the variable's separators, which no name of Wine's has */
        return;

    g_autofree char *overrides = g_strdup_printf("%s;%s=n,b", others ?: "", name);
    g_setenv("WINEDLLOVERRIDES", overrides, TRUE);
}

char *windows_launcher_prepare(const char *dll, GError **error)
{
    char *path = g_find_program_in_path("wine") ?: g_find_program_in_path("wine64");

    if (!path)
        g_set_error_literal(error, G_FILE_ERROR, G_FILE_ERROR_NOENT,
                            "a DLL is loaded under Wine, and no `wine` is on PATH. Install it "
                            "(Debian: wine and wine64)");
    g_setenv("WINEDEBUG", "-all,err+module", FALSE);
    /* With no locale, as in most containers, Wine finds only files whose paths are ASCII. */
    if (!g_getenv("LANG"))
        g_setenv("LC_CTYPE", "C.UTF-8", FALSE);
    prefer_to_builtin(dll);
    return path;
}
