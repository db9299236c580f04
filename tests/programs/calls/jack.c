/* Stands in for libjack. */
#include "calls/formats.h"

int jack_set_process_callback(JackCallback **client, JackCallback *callback, void *data)
{
    *client = callback;
    return data != 0;
}
