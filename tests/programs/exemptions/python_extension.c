/* Registers names, which Python 3.12 and later make immortal. leak() loses a string. */
#include <Python.h>

static PyObject *intern(PyObject *module, PyObject *number)
{
    PyObject *name = PyUnicode_FromFormat("name_%S", number);
    const int failed = !name || PyDict_SetItemString(PyModule_GetDict(module),
                                                     PyUnicode_AsUTF8(name), Py_None) != 0;

    Py_XDECREF(name);
    return failed ? NULL : Py_BuildValue("");
}

static PyObject *leak(PyObject *module, PyObject *number)
{
    (void)module;
    return PyUnicode_FromFormat("lost %S", number) ? Py_BuildValue("") : NULL;
}

static PyMethodDef methods[] = { { .ml_name = "intern", intern, METH_O },
                                 { .ml_name = "leak", leak, METH_O },
                                 { 0 } };
static PyModuleDef definition = { PyModuleDef_HEAD_INIT, .m_name = "extension",
                                  .m_methods = methods };

PyMODINIT_FUNC PyInit_extension(void)
{
    return PyModule_Create(&definition);
}
