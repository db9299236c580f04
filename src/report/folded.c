#include "report/exports.h"

#include <inttypes.h>

#include "profile/call_tree.h"
#include "report/text.h"

void export_folded(const Selection *selection, Metric metric, FILE *out)
{
    const Names *names = selection->names;
    g_autoptr(CallTree) tree = call_tree_top_down(selection, metric, true);
    g_autoptr(GArray) lines = call_tree_lines(tree, 0);
    g_autoptr(GPtrArray) labels = g_ptr_array_new_with_free_func(g_free);
    g_autoptr(GArray) ends = g_array_set_size(g_array_new(false, true, sizeof(gsize)), 1);
    g_autoptr(GString) path = g_string_new(NULL);

    for (guint function = 0; function < names->functions->len; function++)
        g_ptr_array_add(
            labels, g_strdelimit(text_printable(names_function(names, function)->name), ";", ':'));
    for (guint i = 0; i < lines->len; i++) {
        const CallTreeLine *line = &g_array_index(lines, CallTreeLine, i);
        const CallNode *node = call_tree_node(tree, line->node);

        g_string_truncate(path, g_array_index(ends, gsize, line->depth));
        if (line->depth)
            g_string_append_c(path, ';');
        g_string_append(path, labels->pdata[node->function]);
        g_array_append_val(g_array_set_size(ends, line->depth + 1), path->len);
        if (node->self)
            (void)fprintf(out, "%s %" PRId64 "\n", path->str, node->self);
    }
}
