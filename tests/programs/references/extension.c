/* A CPython extension. Each lose_ function loses a reference, and the others are correct. */
#include <Python.h>

PyObject *kept[100];

static PyObject *keep(PyObject *Py_UNUSED(module), PyObject *object)
{
    static unsigned calls;

    Py_INCREF(object);
    kept[calls++] = object;
    Py_RETURN_NONE;
}

static PyObject *wrap(PyObject *Py_UNUSED(module), PyObject *object)
{
    return PyTuple_Pack(1, object);
}

static PyObject *same(PyObject *Py_UNUSED(module), PyObject *object)
{
    Py_INCREF(object);
    return object;
}

static PyObject *lose_one(PyObject *Py_UNUSED(module), PyObject *object)
{
    Py_INCREF(object);
    Py_RETURN_NONE;
}

static PyObject *lose_in_tuple(PyObject *Py_UNUSED(module), PyObject *arguments)
{
    Py_INCREF(PyTuple_GET_ITEM(arguments, 0));
    Py_RETURN_NONE;
}

static PyObject *lose_in_array(PyObject *Py_UNUSED(module), PyObject **arguments, Py_ssize_t count)
{
    Py_INCREF(arguments[count - 1]);
    Py_RETURN_NONE;
}

static PyObject *lose_list(PyObject *Py_UNUSED(module), PyObject *object)
{
    PyList_Append(PyList_New(0), object);
    Py_RETURN_NONE;
}

static PyMethodDef methods[] = {
    { "keep", keep, METH_O, NULL },
    { "wrap", wrap, METH_O, NULL },
    { "same", same, METH_O, NULL },
    { "lose_one", lose_one, METH_O, NULL },
    { "lose_in_tuple", lose_in_tuple, METH_VARARGS, NULL },
    { "lose_in_array", (PyCFunction)(void (*)(void))lose_in_array, METH_FASTCALL, NULL },
    { "lose_list", lose_list, METH_O, NULL },
    { NULL, NULL, 0, NULL },
};

PyMODINIT_FUNC PyInit_extension(void)
{
    static PyModuleDef module = { PyModuleDef_HEAD_INIT, "extension", .m_methods = methods };

    return PyModuleDef_Init(&module);
}
