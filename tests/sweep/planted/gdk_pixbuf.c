#define GDK_PIXBUF_ENABLE_BACKEND
#include <gdk-pixbuf/gdk-pixbuf.h>

#include "lose.h"

static GdkPixbuf *load(FILE *file, GError **error)
{
    GdkPixbuf *image = gdk_pixbuf_new(GDK_COLORSPACE_RGB, FALSE, 8, 1, 1);

    LOSE(g_malloc(200));
    gdk_pixbuf_fill(image, 0);
    return image;
}

void fill_vtable(GdkPixbufModule *module)
{
    module->load = load;
}
