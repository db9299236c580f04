#include "cli/install.h"

char *install_private_folder(void)
{
    g_autofree char *program = g_file_read_link("/proc/self/exe", NULL);
    g_autofree char *folder = g_path_get_dirname(program ?: "");
    g_autofree char *in_build = g_canonicalize_filename("../agent", folder);
    g_autofree char *sign = g_build_filename(in_build, arch_native()->platform, AGENT_FILE, NULL);

    if (g_file_test(sign, G_FILE_TEST_EXISTS))
        return g_steal_pointer(&in_build);
    return g_canonicalize_filename(PRIVATE_DIR_FROM_BINDIR, folder);
}

char *install_find(const char *name, const Arch *arch, GError **error)
{
    if (!arch) {
        g_set_error(error, G_FILE_ERROR, G_FILE_ERROR_FAILED,
                    "32-bit hosts are not supported on %s. Use a 64-bit build of the host",
                    arch_native()->name);
        return NULL;
    }

    g_autofree char *folder = install_private_folder();
    g_autofree char *path = g_build_filename(folder, arch->platform, name, NULL);
    if (g_file_test(path, G_FILE_TEST_EXISTS))
        return g_steal_pointer(&path);
    g_set_error(error, G_FILE_ERROR, G_FILE_ERROR_FAILED, "%s is missing. %s", path,
                arch != arch_native()
                    ? "Install a 32-bit toolchain (Debian: gcc-multilib) and build "
                      "plugprof again"
                    : "Install plugprof again, and keep its bin and lib folders together");
    return NULL;
}
