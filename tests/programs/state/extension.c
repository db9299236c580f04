/* A Python extension whose function changes the folder. That is its job only if it is also offered
 * as chdir, with IN_TABLE or IN_CALL. */
#include <Python.h>

static PyObject *scan(PyObject *module, PyObject *arguments)
{
    (void)module, (void)arguments;
    if (chdir("/") != 0)
        perror("chdir");
    Py_RETURN_NONE;
}

static PyObject *go_up(PyObject *module, PyObject *arguments)
{
    (void)module, (void)arguments;
    return chdir("..") == 0 ? PyLong_FromLong(0) : PyErr_Format(PyExc_OSError, "cannot fchdir");
}

static PyMethodDef methods[4] = {
    { "scan", scan, METH_NOARGS, NULL },
    { "go_up", go_up, METH_NOARGS, NULL },
#ifdef IN_TABLE
    { "chdir", scan, METH_NOARGS, NULL },
#endif
};
static PyModuleDef definition = { PyModuleDef_HEAD_INIT, "extension", NULL, -1, methods };

PyMODINIT_FUNC PyInit_extension(void)
{
#ifdef IN_CALL
    methods[2].ml_name = "chdir";
    methods[2].ml_meth = scan;
    methods[2].ml_flags = METH_NOARGS;
#endif
    return PyModule_Create(&definition);
}
