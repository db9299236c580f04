/* The options that go with a page, in each command that can write one. */
#ifndef PLUGPROF_CLI_PAGE_FLAGS_H
#define PLUGPROF_CLI_PAGE_FLAGS_H

#include "report/exports.h"

/* As typed. */
typedef struct {
    gboolean with_source;
    GStrv source_dirs;
} PageFlags;

void page_flags_init(PageFlags *flags, GOptionContext *context);
/* What is wrong with the flags, with the remedy; or NULL. */
const char *page_flags_fault(const PageFlags *flags, bool writes_page);
/* It borrows from `flags`. */
PageOptions page_flags_options(const PageFlags *flags);

#endif
