#include "recorder/control/reply.h"

void visit_set_reply(Visit *visit, int code, const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    g_autofree char *text = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    visit->message = (DoorMessage){ .code = code };
    g_strlcpy(visit->message.text, text, sizeof visit->message.text);
}
