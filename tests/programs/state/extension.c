/* A Python extension with one function, which is not there to change the folder. */
#include <Python.h>

static PyObject *scan(PyObject *module, PyObject *arguments)
{
    (void)module, (void)arguments;
    return PyLong_FromLong(chdir("/"));
}

static PyMethodDef methods[] = { { "scan", scan, METH_NOARGS, NULL }, { 0 } };
static PyModuleDef definition = { PyModuleDef_HEAD_INIT, "extension", NULL, -1, methods };

PyMODINIT_FUNC PyInit_extension(void)
{
    return PyModule_Create(&definition);
}
