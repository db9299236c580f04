#include <Python.h>

#include "lose.h"

static PyObject *work(PyObject *module, PyObject *argument)
{
    LOSE(PyMem_Malloc(200));
    return PyObject_Repr(argument);
}

static PyMethodDef methods[] = { { "work", work, METH_O }, { 0 } };
static PyModuleDef definition = { PyModuleDef_HEAD_INIT, "planted", .m_methods = methods };

PyMODINIT_FUNC PyInit_planted(void)
{
    return PyModuleDef_Init(&definition);
}
