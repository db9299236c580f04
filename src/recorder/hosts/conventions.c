#include "recorder/hosts/conventions.h"

#include <glib.h>

/* clang-format off */
static const char *const patterns[CONVENTION_COUNT] = {
    [CONVENTION_INITIALISER] =
        ("(^|[^a-z])(init|regist)|Init|Regist|OnLoad"
         "|^boot_"      /* Perl */
         "|^luaopen_"), /* Lua */
    [CONVENTION_CALLS_INITIALISER] =
        ("^PyModule_ExecDef$"
         "|^ap_run_(pre_config|post_config|child_init)$"), /* Apache */
    [CONVENTION_RUNS_ONCE] =
        ("^JNI_OnLoad|^Java_.*_initIDs$"
         "|^napi_register_module_v|napi_module_register_by_symbol"
         "|^(Redis|Valkey)Module_OnLoad$"
         "|^PyInit_"
         "|^g_type_class_(ref|get)$"), /* GObject, where it calls class_init */
    [CONVENTION_REGISTERS] = "(?i)regist|define|intern(?!al)|create_reference",
    [CONVENTION_CREATES] = "(?i:alloc|dup|new|create|copy|clone|printf)|From|_from_",
    [CONVENTION_BYPASSES_COLLECTOR] =
        "^(ruby_(sized_)?x|objspace_x|ruby_strdup|(rb_)?st_|rb_data_.*alloc|onig_new)", /* Ruby */
    [CONVENTION_KEEPS_OPAQUE_DATA] = "^CRYPTO_get_ex_new_index$", /* OpenSSL */
    [CONVENTION_LOADS_EXTENSION] =
        "^(PyInit_|Init_|boot_|luaopen_|R_init_|JNI_OnLoad|napi_register_module_v|zm_startup_)|_Init$",
    [CONVENTION_KEEPS_SETTING] = "^Perl_setlocale$",
    [CONVENTION_CALLS_FOR_SCRIPTS] = "^ffi_call",
    [CONVENTION_SETS_UP_PROCESS] =
        ("^pam_(sm_)?(open_session|setcred)$"
         "|^ap_run_(mpm|drop_privileges)$"), /* Apache */
    [CONVENTION_KEEPS_FOR_SYSTEM] =
        ("^(Ldr|LoadLibrary|RtlInitializeCriticalSection|RtlFls|TlsSetValue|TlsAlloc"
         "|RtlAddVectored|add_vectored_handler|_lock$|msvcrt_get_thread_data|(_w)?setlocale)"),
    [CONVENTION_POINTS_BACK] = "^RtlInitializeCriticalSection",
    [CONVENTION_REPLACEABLE] =
        ("^(__libc_)?((m|c|re|p?v|aligned_)alloc|c?free|(posix_)?memalign|reallocarray"
         "|free_(aligned_)?sized|mallopt|mallinfo2?|malloc_(usable_size|trim|stats|info))$"
         "|^__(malloc|realloc|free|memalign|malloc_initialize|after_morecore)_hook$"
         "|^_Z(n[wa]|d[la])"                        /* operators new and delete */
         "|^_ZT[IS]"                                /* type_info, which is merged on purpose */
         "|^__(a|hwa|l|m|t|ub)san_|^__sanitizer_|^__(gcov|llvm_profile)_|^__odr_asan"
         "|^__cyg_profile_func_|^__stack_chk_"
         "|^__jit_debug_|^rust_eh_personality$"
         "|^(argp_program_|obstack_(alloc_failed_handler|exit_failure)$)"
         "|^vendorShell(ClassRec|WidgetClass)$"     /* Xt */
         "|^((cblas_)?xerbla(_array)?|lsame)_?(64_)?$"), /* BLAS and LAPACK */
    [CONVENTION_MAPS_MEMORY] = "^(mmap(64)?|munmap|mremap|s?brk)$",
    [CONVENTION_FROM_HEADER] =
        ("^(guard variable|reference temporary|(construction )?vtable|VTT|TLS \\w+ function) "
         "|^[^(]*\\w(?<!operator)<"     /* a template */
         "|\\)( const)?::"), /* a function's static */
    /* After the marks of a vtable, guard, thunk or local static, a name in one of its namespaces. */
    [CONVENTION_OF_STANDARD_LIBRARY] =
        "^_Z(T[VTCHW]|G[VR])?Z*N?[rVKRO]*(S[tabsiod]|9__gnu_cxx|10__cxxabiv1|6__pstl|11__gnu_debug)",
    [CONVENTION_SYSTEM_VERSION] = "^(GLIBC|GCC)_",
};
/* clang-format on */

bool follows_convention(const char *function, Convention convention)
{
    static GRegex *compiled[CONVENTION_COUNT];

    if (!compiled[convention])
        compiled[convention] = g_regex_new(patterns[convention], G_REGEX_RAW, 0, NULL);
    return function && g_regex_match(compiled[convention], function, 0, NULL);
}
