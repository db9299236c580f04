#include "recorder/sources/agent/reply.h"

void control_request_set_reply(ControlRequest *visit, int code, const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    g_autofree char *text = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    visit->message = (ControlMessage){ .code = code };
    g_strlcpy(visit->message.text, text, sizeof visit->message.text);
}
