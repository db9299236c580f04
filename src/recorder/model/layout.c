#include "recorder/model/layout.h"

#include "symbols/bisect.h"

struct Layout {
    GArray *extents; /* sorted, disjoint */
    guint last_found;
    GPtrArray *loads;
};

bool load_has_code_within(const Load *load, uint64_t start, uint64_t end)
{
    const ImageFacts *facts = image_facts(load->module->image);

    for (unsigned i = 0; i < facts->segment_count; i++) {
        const ImageSegment *segment = &facts->segments[i];

        if (segment->executable && start - load->bias < segment->address + segment->size &&
            end - load->bias > segment->address)
            return true;
    }
    return false;
}

static Extent *extent_at(const Layout *layout, guint index)
{
    return index < layout->extents->len ? &g_array_index(layout->extents, Extent, index) : NULL;
}

/* The index of the first extent that ends above `address`. */
static guint search(const Layout *layout, uint64_t address)
{
    return BISECT(i, 0, layout->extents->len, extent_at(layout, i)->end > address);
}

const Extent *layout_find(Layout *layout, uint64_t address)
{
    const Extent *extent = extent_at(layout, layout->last_found);

    if (!extent || address < extent->start || address >= extent->end) {
        layout->last_found = search(layout, address);
        extent = extent_at(layout, layout->last_found);
    }
    return extent && address >= extent->start ? extent : NULL;
}

Layout *layout_new(void)
{
    Layout *layout = g_new(Layout, 1);

    *layout = (Layout){ .extents = g_array_new(false, false, sizeof(Extent)),
                        .loads = g_ptr_array_new_with_free_func(g_free) };
    return layout;
}

Layout *layout_copy(const Layout *layout)
{
    Layout *copy = layout_new();

    g_array_append_vals(copy->extents, layout->extents->data, layout->extents->len);
    for (guint i = 0; i < layout->loads->len; i++) {
        Load *load = g_memdup2(layout->loads->pdata[i], sizeof *load);

        g_ptr_array_add(copy->loads, load);
        extent_at(copy, search(copy, load->start))->load = load;
        extent_at(copy, search(copy, load->end - 1))->load = load;
    }
    return copy;
}

void layout_free(Layout *layout)
{
    g_array_unref(layout->extents);
    g_ptr_array_unref(layout->loads);
    g_free(layout);
}

Load *layout_first_load_within(const Layout *layout, uint64_t start, uint64_t end)
{
    const Extent *extent;

    for (guint i = search(layout, start); (extent = extent_at(layout, i)) && extent->start < end;
         i++)
        if (extent->load)
            return extent->load;
    return NULL;
}

const GPtrArray *layout_loads(const Layout *layout)
{
    return layout->loads;
}

static void insert(Layout *layout, Extent added)
{
    guint index = search(layout, added.start);

    for (const Extent *old; (old = extent_at(layout, index)) && old->start < added.end;) {
        const Extent below = { old->start, added.start }, above = { added.end, old->end };

        g_array_remove_index(layout->extents, index);
        if (below.start < below.end)
            g_array_insert_val(layout->extents, index++, below);
        if (above.start < above.end)
            g_array_insert_val(layout->extents, index, above);
    }
    g_array_insert_val(layout->extents, index, added);
}

Load *layout_add_load(Layout *layout, const Load *load)
{
    Load *added = g_memdup2(load, sizeof *load);

    g_ptr_array_add(layout->loads, added);
    insert(layout, (Extent){ load->start, load->gap_start ?: load->end, added });
    if (load->gap_end)
        insert(layout, (Extent){ load->gap_end, load->end, added });
    return added;
}

void layout_add_generated(Layout *layout, uint64_t start, uint64_t end)
{
    insert(layout, (Extent){ start, end });
}

void layout_remove_load(Layout *layout, Load *load)
{
    g_array_remove_index(layout->extents, search(layout, load->start));
    if (load->gap_end)
        g_array_remove_index(layout->extents, search(layout, load->gap_end));
    g_ptr_array_remove(layout->loads, load);
}
