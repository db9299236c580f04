#include "recorder/hosts/references.h"

/* clang-format off */
#define MODULE_STRINGS(api, prefix)                                        \
    { api "_FreeString", prefix "RetainString", REFERENCES_SHARED,         \
      .functions = { { prefix "RetainString", REFERENCE_TAKE, 2 },         \
                     { prefix "HoldString", REFERENCE_TAKE_RESULT },       \
                     { prefix "FreeString", REFERENCE_DROP, 2 } } }

const ReferenceScheme reference_schemes[] = {
    [SCHEME_NAMED] = { "the function of --unref-function" },

    { "g_object_unref", "g_object_ref", REFERENCES_SHARED, .count_word = 1,
      .functions = { { "g_object_ref", REFERENCE_TAKE, 1 },
                     { "g_object_unref", REFERENCE_DROP, 1 } } },
    { "gst_buffer_unref or its like", "gst_mini_object_ref", REFERENCES_SHARED, .count_word = 1,
      .functions = { { "gst_mini_object_ref", REFERENCE_TAKE, 1 },
                     { "gst_mini_object_unref", REFERENCE_DROP, 1 } } },

    { "DeleteGlobalRef or DeleteWeakGlobalRef", "JNI_CreateJavaVM", REFERENCES_HANDLES,
      .functions = { { "jni_NewGlobalRef", REFERENCE_TAKE_RESULT },
                     { "jni_DeleteGlobalRef", REFERENCE_DROP, 2 },
                     { "jni_NewWeakGlobalRef", REFERENCE_TAKE_RESULT },
                     { "jni_DeleteWeakGlobalRef", REFERENCE_DROP, 2 } } },

    /* The clean-up finalizes the references that are left, and some versions delete them. */
    { "napi_delete_reference", "napi_create_reference", REFERENCES_HANDLES,
      .functions = { { "napi_create_reference", REFERENCE_TAKE_STORED, 4 },
                     { "napi_delete_reference", REFERENCE_DROP, 2 },
                     { "_ZN4node11Environment10RunCleanupEv", REFERENCE_TEARDOWN } } },

    MODULE_STRINGS("RedisModule", "RM_"),
    MODULE_STRINGS("ValkeyModule", "VM_"),

    /* The entries are PyMethodDef. METH_CLASS, METH_STATIC and METH_COEXIST change no argument. */
    { "Py_DECREF", "_Py_Dealloc", REFERENCES_INLINE, .other_layout = "_Py_DecRefShared",
      .entry_prefix = "PyInit_", .ignored_flags = 0x70,
      .conventions = { { 0x8, REFERENCE_COMPARE_ONE, 2 },         /* METH_O */
                       { 0x1, REFERENCE_COMPARE_TUPLE, 2 },       /* METH_VARARGS */
                       { 0x3, REFERENCE_COMPARE_TUPLE, 2 },       /* and METH_KEYWORDS */
                       { 0x80, REFERENCE_COMPARE_ARRAY, 2 },      /* METH_FASTCALL */
                       { 0x82, REFERENCE_COMPARE_ARRAY, 2 },      /* and METH_KEYWORDS */
                       { 0x282, REFERENCE_COMPARE_ARRAY, 3 } } }, /* and METH_METHOD */
};
/* clang-format on */

const unsigned reference_scheme_count = sizeof reference_schemes / sizeof *reference_schemes;
