#include "recorder/hosts/windows_launcher.h"

char *windows_launcher_prepare(GError **error)
{
    char *path = g_find_program_in_path("wine") ?: g_find_program_in_path("wine64");

    if (!path)
        g_set_error_literal(error, G_FILE_ERROR, G_FILE_ERROR_NOENT,
                            "a DLL is loaded under Wine, and no `wine` is on PATH. Install it "
                            "(Debian: wine and wine64)");
    g_setenv("WINEDEBUG", "-all,err+module", FALSE);
    return path;
}
