/* A GStreamer element. FAULT says which reference it loses; it keeps and hands over others. */
#define PACKAGE "counted"
#include <gst/base/gstbasetransform.h>

typedef GstBaseTransform Counted;
typedef GstBaseTransformClass CountedClass;
G_DEFINE_TYPE(Counted, counted, GST_TYPE_BASE_TRANSFORM)

static GstBuffer *kept[5];

static gboolean has_fault(const char *name)
{
    return g_strcmp0(g_getenv("FAULT"), name) == 0;
}

static GstFlowReturn transform(GstBaseTransform *element, GstBuffer *buffer)
{
    static unsigned seen;
    GstPad *peer = gst_pad_get_peer(element->sinkpad); /* takes peer */

    gst_buffer_ref(buffer); /* takes buffer */
    if (seen < G_N_ELEMENTS(kept))
        __atomic_store_n(&kept[seen++], gst_buffer_ref(buffer), __ATOMIC_SEQ_CST);
    gst_pad_push(element->srcpad, gst_buffer_ref(buffer));
    if (!has_fault("buffer"))
        gst_buffer_unref(buffer);
    if (!has_fault("peer"))
        gst_object_unref(peer);
    return GST_BASE_TRANSFORM_FLOW_DROPPED;
}

GstBuffer *counted_kept(unsigned index)
{
    return kept[index];
}

static void counted_init(Counted *element)
{
    (void)element;
}

static void counted_class_init(CountedClass *class)
{
    static GstStaticPadTemplate pads[] = {
        GST_STATIC_PAD_TEMPLATE("sink", GST_PAD_SINK, GST_PAD_ALWAYS, GST_STATIC_CAPS_ANY),
        GST_STATIC_PAD_TEMPLATE("src", GST_PAD_SRC, GST_PAD_ALWAYS, GST_STATIC_CAPS_ANY),
    };

    gst_element_class_set_static_metadata(GST_ELEMENT_CLASS(class), "Counted", "Filter", "-", "-");
    gst_element_class_add_static_pad_template(GST_ELEMENT_CLASS(class), &pads[0]);
    gst_element_class_add_static_pad_template(GST_ELEMENT_CLASS(class), &pads[1]);
    class->transform_ip = transform;
}

static gboolean start(GstPlugin *plugin)
{
    return gst_element_register(plugin, "counted", GST_RANK_NONE, counted_get_type());
}

GST_PLUGIN_DEFINE(GST_VERSION_MAJOR, GST_VERSION_MINOR, counted, "-", start, "1", "LGPL", "-", "-")
