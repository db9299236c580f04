#include <tcl.h>

#include "lose.h"

static int work(ClientData data, Tcl_Interp *interpreter, int count, Tcl_Obj *const *words)
{
    LOSE(malloc(200));
    return TCL_OK;
}

int Planted_Init(Tcl_Interp *interpreter)
{
    return Tcl_CreateObjCommand(interpreter, "work", work, NULL, NULL) ? TCL_OK : TCL_ERROR;
}
