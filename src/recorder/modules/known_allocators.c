/* To follow another allocator, add its functions and a row of `known_allocators`. Name every
 * function that frees: a block whose end is missed looks leaked. */
#include "recorder/modules/allocators.h"
#include "wire/settings.h"

/* clang-format off */
#define NAMES(...) (const char *const[]){ __VA_ARGS__, NULL }
#define FUNCTION(name, action, ...) { name, { POOL_##action, __VA_ARGS__ } }

static const AllocatorFunction postgresql[] = {
    FUNCTION("palloc", ALLOCATED, .size = 1, .is_unset = true),
    FUNCTION("palloc0", ALLOCATED, .size = 1),
    FUNCTION("palloc_extended", ALLOCATED, .size = 1, .is_unset = true),
    FUNCTION("palloc_aligned", ALLOCATED, .size = 1, .is_unset = true),
    FUNCTION("palloc_mul", ALLOCATED, .count = 1, .size = 2, .is_unset = true),
    FUNCTION("palloc0_mul", ALLOCATED, .count = 1, .size = 2),
    FUNCTION("palloc_mul_extended", ALLOCATED, .count = 1, .size = 2, .is_unset = true),
    FUNCTION("pstrdup", ALLOCATED, .is_string = true),
    FUNCTION("pnstrdup", ALLOCATED, .is_string = true),
    FUNCTION("MemoryContextAlloc", ALLOCATED, .pool = 1, .size = 2, .is_unset = true),
    FUNCTION("MemoryContextAllocZero", ALLOCATED, .pool = 1, .size = 2),
    FUNCTION("MemoryContextAllocZeroAligned", ALLOCATED, .pool = 1, .size = 2),
    FUNCTION("MemoryContextAllocExtended", ALLOCATED, .pool = 1, .size = 2, .is_unset = true),
    FUNCTION("MemoryContextAllocAligned", ALLOCATED, .pool = 1, .size = 2, .is_unset = true),
    FUNCTION("MemoryContextAllocHuge", ALLOCATED, .pool = 1, .size = 2, .is_unset = true),
    FUNCTION("MemoryContextStrdup", ALLOCATED, .pool = 1, .is_string = true),
    FUNCTION("repalloc", RESIZED, .address = 1, .size = 2),
    FUNCTION("repalloc0", RESIZED, .address = 1, .size = 3),
    FUNCTION("repalloc_huge", RESIZED, .address = 1, .size = 2),
    FUNCTION("repalloc_extended", RESIZED, .address = 1, .size = 2),
    FUNCTION("repalloc_mul", RESIZED, .address = 1, .count = 2, .size = 3),
    FUNCTION("repalloc_mul_extended", RESIZED, .address = 1, .count = 2, .size = 3),
    FUNCTION("pfree", FREED, .address = 1),
    FUNCTION("AllocSetContextCreateInternal", CREATED, .address = 1),
    FUNCTION("SlabContextCreate", CREATED, .address = 1),
    FUNCTION("GenerationContextCreate", CREATED, .address = 1),
    FUNCTION("BumpContextCreate", CREATED, .address = 1),
    FUNCTION("MemoryContextSetParent", REPARENTED, .pool = 1, .address = 2),
    FUNCTION("MemoryContextReset", RESET, .pool = 1),
    FUNCTION("MemoryContextResetOnly", CLEARED, .pool = 1),
    FUNCTION("MemoryContextResetChildren", CHILDREN_CLEARED, .pool = 1),
    FUNCTION("MemoryContextDelete", DESTROYED, .pool = 1),
    FUNCTION("MemoryContextDeleteChildren", CHILDREN_DESTROYED, .pool = 1),
    { NULL },
};

/* ngx_pfree() frees only blocks that came straight from malloc, and so needs no probe. */
static const AllocatorFunction nginx[] = {
    FUNCTION("ngx_palloc", ALLOCATED, .pool = 1, .size = 2, .is_unset = true),
    FUNCTION("ngx_pnalloc", ALLOCATED, .pool = 1, .size = 2, .is_unset = true),
    FUNCTION("ngx_pcalloc", ALLOCATED, .pool = 1, .size = 2),
    FUNCTION("ngx_pmemalign", ALLOCATED, .pool = 1, .size = 2, .is_unset = true),
    FUNCTION("ngx_create_pool", CREATED),
    FUNCTION("ngx_reset_pool", RESET, .pool = 1),
    FUNCTION("ngx_destroy_pool", DESTROYED, .pool = 1),
    { NULL },
};

static const AllocatorFunction apr[] = {
    FUNCTION("apr_palloc", ALLOCATED, .pool = 1, .size = 2, .is_unset = true),
    FUNCTION("apr_pcalloc", ALLOCATED, .pool = 1, .size = 2),
    FUNCTION("apr_pmemdup", ALLOCATED, .pool = 1, .size = 3),
    FUNCTION("apr_pstrdup", ALLOCATED, .pool = 1, .is_string = true),
    FUNCTION("apr_psprintf", ALLOCATED, .pool = 1, .is_string = true),
    FUNCTION("apr_pvsprintf", ALLOCATED, .pool = 1, .is_string = true),
    FUNCTION("apr_pool_create_ex", CREATED, .result = 1, .address = 2),
    FUNCTION("apr_pool_create_unmanaged_ex", CREATED, .result = 1),
    FUNCTION("apr_pool_clear", RESET, .pool = 1),
    FUNCTION("apr_pool_destroy", DESTROYED, .pool = 1),
    { NULL },
};

#define BIN(bytes) \
    FUNCTION("_emalloc_" #bytes, ALLOCATED, .constant = (bytes)), \
    FUNCTION("_efree_" #bytes, FREED, .address = 1)

static const AllocatorFunction php[] = {
    FUNCTION("_emalloc", ALLOCATED, .size = 1),
    FUNCTION("_emalloc_large", ALLOCATED, .size = 1),
    FUNCTION("_emalloc_huge", ALLOCATED, .size = 1),
    FUNCTION("_ecalloc", ALLOCATED, .count = 1, .size = 2),
    FUNCTION("_safe_emalloc", ALLOCATED, .count = 1, .size = 2, .addend = 3),
    FUNCTION("_estrdup", ALLOCATED, .is_string = true),
    FUNCTION("_estrndup", ALLOCATED, .size = 2, .constant = 1),
    FUNCTION("_erealloc", RESIZED, .address = 1, .size = 2),
    FUNCTION("_erealloc2", RESIZED, .address = 1, .size = 2),
    FUNCTION("_safe_erealloc", RESIZED, .address = 1, .count = 2, .size = 3, .addend = 4),
    FUNCTION("_efree", FREED, .address = 1),
    FUNCTION("_efree_large", FREED, .address = 1),
    FUNCTION("_efree_huge", FREED, .address = 1),
    FUNCTION("shutdown_memory_manager", CLEARED),
    BIN(8), BIN(16), BIN(24), BIN(32), BIN(40), BIN(48), BIN(56), BIN(64), BIN(80), BIN(96),
    BIN(112), BIN(128), BIN(160), BIN(192), BIN(224), BIN(256), BIN(320), BIN(384), BIN(448),
    BIN(512), BIN(640), BIN(768), BIN(896), BIN(1024), BIN(1280), BIN(1536), BIN(1792), BIN(2048),
    BIN(2560), BIN(3072),
    { NULL },
};

#define NEW(suffix) \
    FUNCTION("_Znwm" suffix, ALLOCATED, .size = 1), FUNCTION("_Znam" suffix, ALLOCATED, .size = 1), \
    FUNCTION("_Znwj" suffix, ALLOCATED, .size = 1), FUNCTION("_Znaj" suffix, ALLOCATED, .size = 1)
#define DELETE(suffix) \
    FUNCTION("_ZdlPv" suffix, FREED, .address = 1), FUNCTION("_ZdaPv" suffix, FREED, .address = 1)

const AllocatorFunction standard_allocator_functions[] = {
    FUNCTION("malloc", ALLOCATED, .size = 1),
    FUNCTION("calloc", ALLOCATED, .count = 1, .size = 2),
    FUNCTION("valloc", ALLOCATED, .size = 1),
    FUNCTION("pvalloc", ALLOCATED, .size = 1),
    FUNCTION("memalign", ALLOCATED, .size = 2),
    FUNCTION("aligned_alloc", ALLOCATED, .size = 2),
    FUNCTION("posix_memalign", ALLOCATED, .result = 1, .size = 3),
    FUNCTION("realloc", RESIZED, .address = 1, .size = 2),
    FUNCTION("reallocarray", RESIZED, .address = 1, .count = 2, .size = 3),
    FUNCTION("free", FREED, .address = 1),
    FUNCTION("cfree", FREED, .address = 1),
    FUNCTION("free_sized", FREED, .address = 1),
    FUNCTION("free_aligned_sized", FREED, .address = 1),
    NEW(""), NEW("RKSt9nothrow_t"), NEW("St11align_val_t"), NEW("St11align_val_tRKSt9nothrow_t"),
    DELETE(""), DELETE("m"), DELETE("j"), DELETE("RKSt9nothrow_t"), DELETE("St11align_val_t"),
    DELETE("mSt11align_val_t"), DELETE("jSt11align_val_t"), DELETE("St11align_val_tRKSt9nothrow_t"),
    { NULL },
};

static const AllocatorFunction jemalloc[] = {
    FUNCTION("mallocx", ALLOCATED, .size = 1),
    FUNCTION("rallocx", RESIZED, .address = 1, .size = 2),
    FUNCTION("dallocx", FREED, .address = 1),
    FUNCTION("sdallocx", FREED, .address = 1),
    /* Redis's copy adds these. */
    FUNCTION("malloc_with_usize", ALLOCATED, .size = 1),
    FUNCTION("calloc_with_usize", ALLOCATED, .count = 1, .size = 2),
    FUNCTION("realloc_with_usize", RESIZED, .address = 1, .size = 2),
    FUNCTION("free_with_usize", FREED, .address = 1),
    { NULL },
};

/* These come in a plain form and in one that takes a heap first. */
#define OF_HEAP(name) \
    FUNCTION(name, ALLOCATED, .size = 1), FUNCTION("heap_" name, ALLOCATED, .pool = 1, .size = 2)
#define ARRAY_OF_HEAP(name) \
    FUNCTION(name, ALLOCATED, .count = 1, .size = 2), \
    FUNCTION("heap_" name, ALLOCATED, .pool = 1, .count = 2, .size = 3)
#define STRING_OF_HEAP(name) \
    FUNCTION(name, ALLOCATED, .is_string = true), \
    FUNCTION("heap_" name, ALLOCATED, .pool = 1, .is_string = true)
#define RESIZE_IN_HEAP(name) \
    FUNCTION(name, RESIZED, .address = 1, .size = 2), \
    FUNCTION("heap_" name, RESIZED, .pool = 1, .address = 2, .size = 3)
#define RESIZE_ARRAY_IN_HEAP(name) \
    FUNCTION(name, RESIZED, .address = 1, .count = 2, .size = 3), \
    FUNCTION("heap_" name, RESIZED, .pool = 1, .address = 2, .count = 3, .size = 4)

static const AllocatorFunction mimalloc[] = {
    OF_HEAP("malloc"), OF_HEAP("malloc_small"), OF_HEAP("malloc_aligned"),
    OF_HEAP("malloc_aligned_at"), OF_HEAP("zalloc"), OF_HEAP("zalloc_small"),
    OF_HEAP("zalloc_aligned"), OF_HEAP("zalloc_aligned_at"),
    ARRAY_OF_HEAP("mallocn"), ARRAY_OF_HEAP("calloc"), ARRAY_OF_HEAP("calloc_aligned"),
    ARRAY_OF_HEAP("calloc_aligned_at"),
    STRING_OF_HEAP("strdup"), STRING_OF_HEAP("strndup"),
    RESIZE_IN_HEAP("realloc"), RESIZE_IN_HEAP("reallocf"), RESIZE_IN_HEAP("realloc_aligned"),
    RESIZE_IN_HEAP("realloc_aligned_at"), RESIZE_IN_HEAP("rezalloc"),
    RESIZE_IN_HEAP("rezalloc_aligned"), RESIZE_IN_HEAP("rezalloc_aligned_at"),
    RESIZE_ARRAY_IN_HEAP("reallocn"), RESIZE_ARRAY_IN_HEAP("recalloc"),
    RESIZE_ARRAY_IN_HEAP("recalloc_aligned"), RESIZE_ARRAY_IN_HEAP("recalloc_aligned_at"),
    FUNCTION("heap_alloc_new", ALLOCATED, .pool = 1, .size = 2),
    FUNCTION("heap_alloc_new_n", ALLOCATED, .pool = 1, .count = 2, .size = 3),
    FUNCTION("heap_destroy", DESTROYED, .pool = 1),
    /* A thread's part of a heap, from version 3 on. */
    FUNCTION("theap_malloc", ALLOCATED, .size = 2),
    FUNCTION("theap_malloc_small", ALLOCATED, .size = 2),
    FUNCTION("theap_malloc_aligned", ALLOCATED, .size = 2),
    FUNCTION("theap_zalloc", ALLOCATED, .size = 2),
    FUNCTION("theap_zalloc_small", ALLOCATED, .size = 2),
    FUNCTION("theap_calloc", ALLOCATED, .count = 2, .size = 3),
    FUNCTION("theap_realloc", RESIZED, .address = 2, .size = 3),
    /* These also tell the usable size. */
    FUNCTION("umalloc", ALLOCATED, .size = 1),
    FUNCTION("umalloc_small", ALLOCATED, .size = 1),
    FUNCTION("umalloc_aligned", ALLOCATED, .size = 1),
    FUNCTION("uzalloc_small", ALLOCATED, .size = 1),
    FUNCTION("uzalloc_aligned", ALLOCATED, .size = 1),
    FUNCTION("ucalloc", ALLOCATED, .count = 1, .size = 2),
    FUNCTION("urealloc", RESIZED, .address = 1, .size = 2),
    FUNCTION("ufree", FREED, .address = 1),
    FUNCTION("new", ALLOCATED, .size = 1),
    FUNCTION("new_nothrow", ALLOCATED, .size = 1),
    FUNCTION("new_aligned", ALLOCATED, .size = 1),
    FUNCTION("new_aligned_nothrow", ALLOCATED, .size = 1),
    FUNCTION("new_n", ALLOCATED, .count = 1, .size = 2),
    FUNCTION("new_realloc", RESIZED, .address = 1, .size = 2),
    FUNCTION("new_reallocn", RESIZED, .address = 1, .count = 2, .size = 3),
    FUNCTION("aligned_recalloc", RESIZED, .address = 1, .count = 2, .size = 3),
    FUNCTION("aligned_offset_recalloc", RESIZED, .address = 1, .count = 2, .size = 3),
    FUNCTION("free_small", FREED, .address = 1),
    FUNCTION("free_size", FREED, .address = 1),
    FUNCTION("free_aligned", FREED, .address = 1),
    FUNCTION("free_size_aligned", FREED, .address = 1),
    { NULL },
};

static const AllocatorFunction tcmalloc[] = {
    FUNCTION("new", ALLOCATED, .size = 1),
    FUNCTION("newarray", ALLOCATED, .size = 1),
    FUNCTION("new_nothrow", ALLOCATED, .size = 1),
    FUNCTION("newarray_nothrow", ALLOCATED, .size = 1),
    FUNCTION("malloc_skip_new_handler", ALLOCATED, .size = 1),
    FUNCTION("delete", FREED, .address = 1),
    FUNCTION("deletearray", FREED, .address = 1),
    FUNCTION("delete_sized", FREED, .address = 1),
    FUNCTION("deletearray_sized", FREED, .address = 1),
    FUNCTION("delete_nothrow", FREED, .address = 1),
    FUNCTION("deletearray_nothrow", FREED, .address = 1),
    { NULL },
};

static const Exemption python_exemptions[] = {
    { "this is a free-threaded build, which cannot use malloc. Use a build with the GIL",
      .symbol = "_Py_MergeZeroLocalRefcount" },
    { "malloc would replace this debug build's own checks. Set PYTHONMALLOC=malloc to accept that",
      .symbol = "_Py_NegativeRefcount" },
    { "malloc would replace the checks of development mode. Set PYTHONMALLOC=malloc to accept that",
      .command = " -[a-zA-Z]*X ?dev( |$)", .variable = "PYTHONDEVMODE" },
    { NULL },
};

/* CPython inlines its allocator into its own code, where no probe would see a free. GSlice frees
 * whole chains in one call. */
const Allocator known_allocators[] = {
    { "postgresql", "PostgreSQL's memory contexts", POOL_KIND_SCOPED,
      .marker = "MemoryContextReset", .functions = postgresql,
      .current_pool = "CurrentMemoryContext" },
    { "nginx", "nginx's pools", POOL_KIND_SCOPED,
      .marker = "ngx_create_pool", .functions = nginx,
      .wrappers = NAMES("ngx_alloc", "ngx_calloc", "ngx_memalign") },
    { "apr", "APR's pools", POOL_KIND_SCOPED,
      .marker = "apr_pool_create_ex", .library = "libapr-", .functions = apr },
    { "python", "CPython's allocator",
      .marker = "PyObject_Malloc", .library = "libpython3",
      .setting = SUPPLIED_SETTING, .exemptions = python_exemptions,
      .arena_sizes = { 256 << 10, 1 << 20 },
      .wrappers = NAMES("PyMem_Malloc", "PyMem_Calloc", "PyMem_Realloc", "PyMem_RawMalloc",
                        "PyMem_RawCalloc", "PyMem_RawRealloc", "PyObject_Malloc", "PyObject_Calloc",
                        "PyObject_Realloc") },
    { "gslice", "GSlice",
      .marker = "g_slice_alloc", .library = "libglib-2.0",
      .successor = "g_string_free_and_steal", /* 2.76 */
      .setting = "G_SLICE=always-malloc", .is_setting_harmless = true, .only_if_imported = true,
      .wrappers = NAMES("g_slice_alloc", "g_slice_alloc0") },
    { "php", "PHP's allocator", POOL_KIND_SCOPED,
      .marker = "zend_mm_startup", .library = "libphp", .functions = php, .is_fastcall = true,
      .setting = "USE_ZEND_ALLOC=0",
      .remark = "which frees what a request leaves (with USE_ZEND_ALLOC=0 that counts as lost)",
      .wrappers = NAMES("__zend_malloc", "__zend_calloc", "__zend_realloc", "_emalloc", "_ecalloc",
                        "_erealloc", "_safe_emalloc") },
    { "jemalloc", "jemalloc", POOL_KIND_MALLOC,
      .marker = "opt_narenas", .anchors = NAMES("sdallocx", "malloc_usable_size", "malloc_default"),
      .inlining_sign = "arena_@(dalloc|slab)_*.lto_priv.*",
      .text = "<jemalloc>: ", .functions = jemalloc, .mappers = NAMES("pages_map", "pages_commit") },
    { "mimalloc", "mimalloc", POOL_KIND_MALLOC,
      .marker = "mi_malloc", .anchors = NAMES("mi_malloc"), .stem = "mi_",
      .text = "mimalloc: ", .functions = mimalloc, .mappers = NAMES("unix_mmap", "mi_prim_") },
    { "tcmalloc", "tcmalloc", POOL_KIND_MALLOC,
      .marker = "tc_malloc", .anchors = NAMES("tc_malloc"), .stem = "tc_",
      .text = "TCMALLOC_SKIP_SBRK", .functions = tcmalloc, .mappers = NAMES("MmapSysAllocator") },
    { "go", "Go's heap", POOL_KIND_MALLOC, .marker = "_cgo_topofstack" },
};

const char *const malloc_names[] = { "malloc", "je_malloc", "_rjem_malloc", "mi_malloc",
                                     "tc_malloc", "dlmalloc", "rpmalloc", NULL };
/* clang-format on */

/* libffi has a copy of dlmalloc for its executable closures alone. */
bool allocator_is_for_code(const Module *module, const char *malloc_name)
{
    return g_str_equal(malloc_name, "dlmalloc") &&
           image_find_symbol(module->image, "ffi_closure_alloc", &(ImageSymbol){ 0 });
}

const unsigned known_allocator_count = G_N_ELEMENTS(known_allocators);
G_STATIC_ASSERT(G_N_ELEMENTS(known_allocators) <= 32);
