#include "recorder/hosts/hosts.h"

#include <fnmatch.h>
#include <string.h>

/* clang-format off */
/* 1 is both files. Only the jitdump has times and precompiled methods. Stubs are listed one by one:
 * when .NET 10 lists a block of them it gives up the jitdump, and can deadlock. */
static const JitSwitches dotnet_switches = {
    .variables = "^(DOTNET|COMPlus)_PerfMapEnabled=.",
    .environment = { { "DOTNET_PerfMapEnabled", "1" }, { "DOTNET_PerfMapStubGranularity", "2" } },
};

static const JitSwitches mono_switches = {
    .variables = "^MONO_ENV_OPTIONS=.*--jit(map|dump)", .arguments = "^--jit(map|dump)",
    .environment = { { "MONO_ENV_OPTIONS", "--jitmap", "--jit" },
                     { "MONO_DEBUG", "disable_omit_fp", "omit_fp", "," } },
};

static const JitSwitches python_switches = {
    .variables = "^PYTHON(PERFSUPPORT|_PERF_JIT_SUPPORT)=.", .arguments = "^(-X)?perf(_jit)?$",
    .advice = "stacks show the interpreter, but no Python functions. Add --jit python for them; "
              "each call then uses the C stack, so deep recursion can fail",
    .environment = { { "PYTHONPERFSUPPORT", "1" } },
};

/* Their pools and allocators are in modules/known_allocators.c. */
const KnownHost known_hosts[] = {
    { "glibc", { { TRAIT_LIBC, .soname = LIBC_SONAME },
                 { TRAIT_LIBC_PART | TRAIT_ACTS_FOR_CALLER | TRAIT_SKIPPED_AS_SOURCE,
                   .soname = "lib@(c.so.6|pthread.so.0|dl.so.2|rt.so.1)" },
                 { TRAIT_LOADER | TRAIT_NEVER_PLUGIN | TRAIT_KEEPS_STALE_ADDRESSES,
                   .soname = "ld-linux*" } } },
    { "libm", { { TRAIT_ACQUIRES_NOTHING, .soname = "lib@(m|mvec).so.*" } } },
    { "musl", { { TRAIT_NEVER_PLUGIN, .file = "ld-musl*" } } },
    { "any malloc", { { TRAIT_EXPORTS_MALLOC, .exported_symbol = "malloc" } } },
    { "libgcc", { { TRAIT_OPENED_BY_HOST, .file = "libgcc_s*" },
                  { TRAIT_KEEPS_STALE_ADDRESSES | TRAIT_ACQUIRES_NOTHING,
                    .soname = "libgcc_s.so.1" } } },
    { "c++", { { TRAIT_ACTS_FOR_CALLER, .soname = "@(libc++|libstdc++.so)*" },
               { TRAIT_SKIPPED_AS_SOURCE, .soname = "libstdc++.so.6" } } },

    { "dotnet", { { TRAIT_OPENED_BY_LAUNCHER, .file = "libhostfxr.so*" },
                  { TRAIT_OPENED_BY_HOST, .file = "lib@(hostpolicy|coreclr|clrjit|clrgc*|"
                                                  "coreclrtraceptprovider|System.*Native*).so" },
                  { TRAIT_OPENED_BY_LAUNCHER, .file = "hostfxr.dll" },
                  { TRAIT_OPENED_BY_HOST, .file = "@(hostpolicy|coreclr|clrjit|clrgc*|icu*|"
                                                  "System.*Native*).dll" },
                  { TRAIT_OBEYS_JIT_SWITCHES, .file = "libcoreclr.so" } }, &dotnet_switches },
    { "go", { { TRAIT_OWN_UNWINDER, .symbol = "_cgo_topofstack" } } },
    { "java", { { TRAIT_OPENED_BY_LAUNCHER, .file = "libjvm.so*" },
                { TRAIT_IN_RUNTIME_FOLDER, .file = "*/@(server|client|minimal|zero)/libjvm.so" },
                { TRAIT_OBEYS_JIT_SWITCHES, .file = "libjvm.so" } }, &jvm_switches },
    { "julia", { { TRAIT_OPENED_BY_LAUNCHER, .file = "libjulia?(-internal|-codegen).so*" } } },
    { "mono", { { TRAIT_OPENED_BY_LAUNCHER, .file = "libmono*-2.0.so*" },
                { TRAIT_OBEYS_JIT_SWITCHES, .file = "@(mono|mono-sgen|mono-boehm|libmono*.so*)" } },
      &mono_switches },
    { "node", { { TRAIT_OPENED_BY_LAUNCHER, .file = "libnode.so*" },
                { TRAIT_OBEYS_JIT_SWITCHES, .file = "@(node|nodejs|libnode.so*)" } },
      &node_switches },
    { "ocaml", { { TRAIT_OWN_UNWINDER, .symbol = "caml_frametable" } } },
    { "perl", { { TRAIT_OPENED_BY_LAUNCHER, .file = "libperl.so*" } } },
    { "python", { { TRAIT_OPENED_BY_LAUNCHER, .file = "libpython3?(.+([0-9a-z])).so*" },
                  { TRAIT_OPENED_BY_LAUNCHER, .file = "python3+([0-9])?(t).dll" },
                  { TRAIT_OPENED_BY_HOST, .file = "python3?(t).dll" },
                  { TRAIT_OBEYS_JIT_SWITCHES, .file = "?(lib)python3.@(1[2-9]|[2-9][0-9])*" },
                  { TRAIT_IMMORTAL_OBJECTS, .exported_symbol = "PyUnicode_InternInPlace" } },
      &python_switches },
    { "r", { { TRAIT_OPENED_BY_LAUNCHER, .file = "libR.so*" } } },
    { "ruby", { { TRAIT_OPENED_BY_LAUNCHER, .file = "libruby?(-[0-9]*).so*" },
                { TRAIT_ABANDONS_OBJECTS, .exported_symbol = "rb_gc_mark" } } },

    { "wine", { { TRAIT_SYSTEM_DLL, .mark = "Wine @(builtin|placeholder) DLL" },
                /* Microsoft's C runtime, which programs bring along. */
                { TRAIT_SYSTEM_DLL, .file = "@(ucrtbase|api-ms-win-*).dll" },
                { TRAIT_WINDOWS_API | TRAIT_ACTS_FOR_CALLER | TRAIT_SKIPPED_AS_SOURCE,
                  .file = "@(kernel32|kernelbase).dll" },
                { TRAIT_WINDOWS_RUNTIME | TRAIT_ACTS_FOR_CALLER | TRAIT_SKIPPED_AS_SOURCE,
                  .file = "@(ucrtbase*|msvc[rp]*|vcruntime*|libstdc++-6|libc++).dll" },
                { TRAIT_WINDOWS_LOADER, .file = "ntdll.dll" },
                { TRAIT_WINDOWS_UNIX_SIDE | TRAIT_NEVER_PLUGIN, .file = "ntdll?(.dll).so" } },
      .services = "^(/bin/sh (-e )?)?([^ ]|\\S \\w)*/wineserver(32|64)?( |$)|"
                  "^(.*/wine[^/ ]* )?C:\\\\windows\\\\(system32|syswow64)\\\\"
                  "(wineboot|services|winedevice|plugplay|svchost|rpcss|explorer|conhost|"
                  "winemenubuilder|tabtip)\\.exe" },
    { "any interpreter",
      { { TRAIT_RUNS_SCRIPTS,
          .file = "?(lib)@(python|pypy|perl|ruby|php|lua|luajit|tcl|tclsh|wish|guile|R|julia|node|nodejs|"
                  "jvm|coreclr|mono|monosgen|bash|zsh|gawk|emacs)?([-.0-9]*)" },
        { TRAIT_RUNS_SCRIPTS, .exported_symbol = "PyUnicode_InternInPlace" },
        { TRAIT_CALLS_FOR_SCRIPTS, .soname = "libffi*" } } },

    /* Its statics hold modules' optional functions, which it looks up for each configuration. */
    { "apache", { { TRAIT_REFILLS_STATICS | TRAIT_UNLOADS_AT_SHUTDOWN,
                    .exported_symbol = "ap_run_post_config" } } },
    { "php", { { TRAIT_UNLOADS_AT_SHUTDOWN, .exported_symbol = "php_module_shutdown" } } },
    /* It chains its filters through statics, and sets them all anew for each configuration. */
    { "nginx", { { TRAIT_REFILLS_STATICS, .symbol = "ngx_cycle" } } },
};
/* clang-format on */

const unsigned known_host_count = G_N_ELEMENTS(known_hosts);
G_STATIC_ASSERT(G_N_ELEMENTS(known_hosts) <= 32);

static bool fits(const ModuleSign *sign, Image *image, const char *path)
{
    ImageSymbol symbol;

    if (sign->file)
        return !fnmatch(sign->file, strchr(sign->file, '/') ? path : basename(path),
                        FNM_EXTMATCH | (g_str_has_suffix(sign->file, ".dll") ? FNM_CASEFOLD : 0));
    if (sign->mark)
        return image && !fnmatch(sign->mark, image_facts(image)->mark ?: "", FNM_EXTMATCH);
    if (sign->soname)
        return image && !fnmatch(sign->soname, image_facts(image)->soname ?: "", FNM_EXTMATCH);
    if (sign->symbol)
        return image && image_find_symbol(image, sign->symbol, &symbol);
    return image && image_exports(image, sign->exported_symbol);
}

const KnownHost *known_host_with(Traits traits, Image *image, const char *path)
{
    for (const KnownHost *host = known_hosts; host < known_hosts + known_host_count; host++)
        for (const ModuleSign *sign = host->signs; sign < host->signs + MAX_SIGNS; sign++)
            if (sign->traits & traits && fits(sign, image, path))
                return host;
    return NULL;
}

bool is_known_service(const char *command)
{
    for (const KnownHost *host = known_hosts; host < known_hosts + known_host_count; host++)
        if (host->services &&
            g_regex_match_simple(host->services, command, G_REGEX_RAW | G_REGEX_CASELESS, 0))
            return true;
    return false;
}

bool is_windows_allocator(const char *function)
{
    return !fnmatch("@(?(_|_o_|_aligned_|_aligned_offset_)@(m|c|re|rec)alloc?(_base|_crt)|"
                    "?(_o_|_aligned_)free|_free_base|msvcrt_heap_@(alloc|realloc|free)|"
                    "\\?\\?@(2|_U)@YA*|*operator_new|"
                    "@(Heap|Local|Global|CoTaskMem)?(Re)@(Alloc|alloc|Free)|VirtualAlloc*)",
                    function, FNM_EXTMATCH);
}

bool is_windows_thread_start(const char *function)
{
    return g_str_equal(function, "RtlUserThreadStart") ||
           g_str_equal(function, "LdrInitializeThunk");
}
