#define PACKAGE "planted"
#include <gst/base/gstbasesink.h>

#include "lose.h"

static GstFlowReturn render(GstBaseSink *sink, GstBuffer *buffer)
{
    LOSE(g_malloc(200));
    return GST_FLOW_OK;
}

static void init_class(void *class, void *data)
{
    static GstStaticPadTemplate pad =
        GST_STATIC_PAD_TEMPLATE("sink", GST_PAD_SINK, GST_PAD_ALWAYS, GST_STATIC_CAPS_ANY);

    gst_element_class_add_static_pad_template(class, &pad);
    gst_element_class_set_static_metadata(class, "planted", "Sink", "Loses memory", "plugprof");
    GST_BASE_SINK_CLASS(class)->render = render;
}

static gboolean init(GstPlugin *plugin)
{
    return gst_element_register(plugin, "planted", GST_RANK_NONE,
                                g_type_register_static_simple(GST_TYPE_BASE_SINK, "Planted",
                                                              sizeof(GstBaseSinkClass), init_class,
                                                              sizeof(GstBaseSink), NULL, 0));
}

GST_PLUGIN_DEFINE(GST_VERSION_MAJOR, GST_VERSION_MINOR, planted, "Loses memory", init, "1", "BSD",
                  PACKAGE, "plugprof")
