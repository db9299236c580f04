#include "cli/page_flags.h"

#include "cli/cli.h"

void page_flags_init(PageFlags *flags, GOptionContext *context)
{
    const GOptionEntry entries[] = {
        { "with-source", 0, 0, G_OPTION_ARG_NONE, &flags->with_source,
          "Copy the source lines that the page refers to into it" },
        { "source-dir", 0, 0, G_OPTION_ARG_FILENAME_ARRAY, &flags->source_dirs,
          "With --with-source, also look under this folder; repeatable", "DIR" },
        { NULL },
    };

    cli_add_options(context, entries);
}

const char *page_flags_fault(const PageFlags *flags, bool writes_page)
{
    if (flags->source_dirs && !flags->with_source)
        return "--source-dir goes with --with-source, without which a page holds no source";
    if (flags->with_source && !writes_page)
        return "--with-source is for a page. Ask for one with --html FILE, or with export -f html";
    return NULL;
}

PageOptions page_flags_options(const PageFlags *flags)
{
    return (PageOptions){ .with_source = flags->with_source,
                          .source_dirs = (const char *const *)flags->source_dirs };
}
