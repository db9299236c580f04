/* The screen and the keys of `plugprof top`. */
#ifndef PLUGPROF_CLI_VIEW_SCREEN_H
#define PLUGPROF_CLI_VIEW_SCREEN_H

#include "cli/view/live.h"

typedef struct Screen Screen;

/* Takes the controlling terminal, whatever the standard streams are. */
Screen *screen_open(GError **error);
/* Gives the terminal back as it was. */
void screen_close(Screen *screen);

/* Shows `live`, anew each second, until the reader quits or a signal asks for the end. */
void screen_run(Screen *screen, Live *live, const char *const *plugins);

#endif
