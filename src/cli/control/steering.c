#include "cli/control/steering.h"

#include "cli/control/gperftools.h"
#include "recorder/control/api.h"

Control *steering_add(Recorder *recorder, Purpose purpose)
{
    Control *control = control_new(recorder, purpose);

    gperftools_observe(recorder, control);
    api_observe(recorder, control, purpose);
    return control;
}
