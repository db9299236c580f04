#include "cli/control/steering.h"

#include "gperftools/service.h"
#include "recorder/features/api/api.h"

Control *steering_add(Recorder *recorder, Purpose purpose)
{
    Control *control = control_new(recorder, purpose);

    gperftools_observe(recorder, control);
    api_observe(recorder, control, purpose);
    return control;
}
