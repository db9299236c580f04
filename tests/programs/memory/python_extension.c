/* With -DLEAK each call of work() loses 200 bytes. */
#include <Python.h>

static __attribute__((noipa)) void remember(void)
{
    void *volatile block = PyMem_Malloc(200);

#ifndef LEAK
    PyMem_Free(block);
#endif
    block = NULL;
}

static PyObject *work(PyObject *module, PyObject *number)
{
    (void)module;
    remember();
    return PyUnicode_FromFormat("key %S", number);
}

static PyMethodDef methods[] = { { .ml_name = "work", work, METH_O }, { 0 } };
static PyModuleDef definition = { PyModuleDef_HEAD_INIT, .m_name = "extension",
                                  .m_methods = methods };

PyMODINIT_FUNC PyInit_extension(void)
{
    return PyModule_Create(&definition);
}
