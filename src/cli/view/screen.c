#include "cli/view/screen.h"

#include <curses.h>
#include <signal.h>
#include <string.h>

#include "profile/short_name.h"
#include "report/events.h"
#include "report/text.h"
#include "report/top_view.h"

enum { HEADER_LINES = 3, FOOTER_LINES = 1, PLUGIN_PAIR = 1, KEY_ESCAPE = 27, ESCAPE_WAIT_MS = 50 };

struct Screen {
    FILE *terminal;
    SCREEN *curses;
    Live *live;
    Selection *selection;
    GArray *places; /* TopPlace: the way down to the one that is shown */
    TopRequest request;
    GArray *lines;  /* TopLine */
    guint cursor;   /* an index into `lines` */
    bool has_moved; /* the cursor follows its row only once the reader has put it there */
};

static volatile sig_atomic_t is_interrupted;

static void interrupt(int signal)
{
    (void)signal;
    is_interrupted = true;
}

static void clear_place(void *place)
{
    g_free(((TopPlace *)place)->function);
}

Screen *screen_open(GError **error)
{
    FILE *terminal = fopen("/dev/tty", "r+e");
    SCREEN *curses = terminal ? newterm(NULL, terminal, terminal) : NULL;

    if (!curses) {
        g_set_error(error, G_FILE_ERROR, G_FILE_ERROR_NXIO,
                    "top needs a terminal, and %s. Without one, use `plugprof record` and "
                    "`plugprof report`",
                    terminal ? "TERM names none that is known" : "there is none");
        if (terminal)
            (void)fclose(terminal);
        return NULL;
    }
    endwin(); /* until there is something to show */

    Screen *screen = g_new(Screen, 1);
    *screen = (Screen){ .terminal = terminal,
                        .curses = curses,
                        .places = g_array_set_size(g_array_new(false, true, sizeof(TopPlace)), 1),
                        .request.order = METRIC_CPU };
    g_array_set_clear_func(screen->places, clear_place);
    return screen;
}

void screen_close(Screen *screen)
{
    if (!isendwin())
        endwin();
    delscreen(screen->curses);
    (void)fclose(screen->terminal);
    g_clear_pointer(&screen->selection, selection_free);
    g_clear_pointer(&screen->lines, g_array_unref);
    g_array_unref(screen->places);
    g_free(screen);
}

static void put_line(int row, attr_t look, const char *raw)
{
    g_autofree char *text = text_printable(raw);
    g_autofree char *fitted = text_fit(text, (unsigned)MAX(COLS, 1), false);

    attrset(look);
    mvhline(row, 0, ' ' | (look & A_REVERSE), COLS);
    mvaddstr(row, 0, fitted);
}

/* The one thing that the reader most needs to know beside the figures. */
static char *describe_state(const Screen *screen)
{
    const Profile *profile = screen->live->profile;
    const GArray *spots = profile->blind_spots;

    for (guint i = profile->exits->len; screen->live->has_ended && i-- > 0;)
        if (ending_is_notable(profile, &g_array_index(profile->exits, ExitRecord, i)))
            return describe_ending(profile, &g_array_index(profile->exits, ExitRecord, i));
    if (screen->live->has_ended)
        return g_strdup("The recorder has ended. Quit to see what it said");
    if (screen->selection->misses->len)
        return g_strdup(screen->selection->misses->pdata[0]);
    if (!spots->len)
        return g_strdup("");

    g_autofree char *spot =
        describe_blind_spot(&g_array_index(spots, BlindSpotRecord, spots->len - 1));
    return g_strdup_printf("Blind spots: %u. The latest: %s", spots->len, spot);
}

static char *describe_place(const Screen *screen)
{
    GString *text = g_string_new("All");

    for (guint i = 1; i < screen->places->len; i++) {
        const TopPlace *place = &g_array_index(screen->places, TopPlace, i);
        g_autofree char *function = place->function ? function_short_name(place->function) : NULL;

        if (function)
            g_string_append_printf(text, " > callers of %s", function);
        else if (place->charged_to == 1)
            g_string_append(text, " > [host]");
        else
            g_string_append_printf(
                text, " > %s",
                names_library(screen->selection->names, place->charged_to - 1)->name);
    }
    return g_string_free(text, false);
}

static TopLine *line_at(const Screen *screen, guint index)
{
    return &g_array_index(screen->lines, TopLine, index);
}

static void draw(const Screen *screen)
{
    g_autofree char *title =
        g_strconcat("plugprof top: ", profile_run(screen->live->profile, 0)->record.command, NULL);
    g_autofree char *state = describe_state(screen);
    g_autofree char *place = describe_place(screen);

    erase();
    put_line(0, A_BOLD, title);
    put_line(1, screen->live->has_ended ? A_BOLD : A_DIM, state);
    put_line(2, A_NORMAL, place);
    for (guint i = 0; i < MIN(screen->lines->len, screen->request.height); i++) {
        const TopLine *line = line_at(screen, i);
        const bool is_cursor = i == screen->cursor && line->kind == LINE_CHOICE;

        put_line(HEADER_LINES + (int)i,
                 (line->kind == LINE_TITLES ? A_BOLD : 0) | (is_cursor ? A_REVERSE : 0) |
                     (line->is_plugin ? COLOR_PAIR(PLUGIN_PAIR) : 0),
                 line->text);
    }
    put_line(LINES - 1, A_DIM,
             "sort: c CPU, a allocs, b bytes, l live   t totals   Enter in   Esc out   q quit");
    refresh();
}

/* To the next line in that direction that can be chosen, if there is one. */
static void move_cursor(Screen *screen, int step)
{
    for (guint i = screen->cursor + (guint)step; i < screen->lines->len; i += (guint)step) {
        if (line_at(screen, i)->kind == LINE_CHOICE) {
            screen->cursor = i;
            return;
        }
    }
}

static void rebuild(Screen *screen)
{
    g_autoptr(GArray) old = screen->lines;
    const TopLine *chosen = screen->has_moved && screen->cursor < old->len
                                ? &g_array_index(old, TopLine, screen->cursor)
                                : NULL;

    screen->request.place = g_array_index(screen->places, TopPlace, screen->places->len - 1);
    screen->request.window = screen->live->window;
    screen->request.width = (unsigned)COLS;
    screen->request.height = (unsigned)MAX(LINES - HEADER_LINES - FOOTER_LINES, 0);
    screen->lines = top_view_lines(screen->selection, &screen->request);

    screen->cursor = 0;
    move_cursor(screen, 1);
    for (guint i = 0; chosen && i < screen->lines->len; i++) {
        const TopLine *line = line_at(screen, i);

        if (line->kind == LINE_CHOICE && line->target.charged_to == chosen->target.charged_to &&
            g_strcmp0(line->target.function, chosen->target.function) == 0)
            screen->cursor = i;
    }
}

static void drill_down(Screen *screen)
{
    const TopLine *line = line_at(screen, screen->cursor);
    if (line->kind != LINE_CHOICE)
        return;

    const TopPlace place = { line->target.charged_to, g_strdup(line->target.function) };
    g_array_append_val(screen->places, place);
}

static void press(Screen *screen, int key)
{
    static const char sort_keys[] = "cabl";
    static const Metric orders[] = { METRIC_CPU, METRIC_ALLOC_OBJECTS, METRIC_ALLOC_SPACE,
                                     METRIC_INUSE_SPACE };
    const char *sort_key = key > 0 && key < KEY_MIN ? strchr(sort_keys, key) : NULL;

    if (key == KEY_UP || key == 'k' || key == KEY_DOWN || key == 'j') {
        move_cursor(screen, key == KEY_UP || key == 'k' ? -1 : 1);
        screen->has_moved = true;
        return;
    }
    if (sort_key)
        screen->request.order = orders[sort_key - sort_keys];
    else if (key == 't')
        screen->request.with_callees = !screen->request.with_callees;
    else if (key == '\n' || key == KEY_ENTER || key == KEY_RIGHT)
        drill_down(screen);
    else if (key == KEY_ESCAPE || key == KEY_LEFT || key == KEY_BACKSPACE)
        g_array_set_size(screen->places, MAX(screen->places->len - 1, 1));
    else if (key != KEY_RESIZE)
        return;
    screen->has_moved = false;
    rebuild(screen);
}

static void take_terminal(void)
{
    const char *no_colour = g_getenv("NO_COLOR");

    refresh();
    cbreak();
    noecho();
    curs_set(0);
    keypad(stdscr, true);
    set_escdelay(ESCAPE_WAIT_MS);
    if (!(no_colour && *no_colour) && start_color() == OK && use_default_colors() == OK)
        init_pair(PLUGIN_PAIR, COLOR_CYAN, -1);
}

static void handle_ending_signals(void (*handler)(int))
{
    static const int signals[] = { SIGINT, SIGTERM, SIGHUP };

    for (size_t i = 0; i < G_N_ELEMENTS(signals); i++)
        sigaction(signals[i], &(struct sigaction){ .sa_handler = handler }, NULL);
}

/* False when the reader is done. */
static bool take_keys_until(Screen *screen, gint64 deadline)
{
    for (gint64 left; !is_interrupted && (left = deadline - g_get_monotonic_time()) > 0;) {
        draw(screen);
        timeout((int)(left / 1000) + 1);

        const int key = getch();
        if (key == 'q')
            return false;
        press(screen, key);
    }
    return !is_interrupted;
}

void screen_run(Screen *screen, Live *live, const char *const *plugins)
{
    screen->live = live;
    handle_ending_signals(interrupt);
    take_terminal();
    for (;;) {
        g_clear_pointer(&screen->selection, selection_free);
        screen->selection =
            selection_new(live->profile, &(Filter){ .plugins = plugins, .hides_overhead = true });
        rebuild(screen);
        if (!take_keys_until(screen, g_get_monotonic_time() + G_USEC_PER_SEC))
            break;
        live_advance(live);
    }
    handle_ending_signals(SIG_DFL);
}
