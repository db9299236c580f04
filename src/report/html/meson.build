report_sources += files('calls.c', 'costs.c', 'page.c', 'sources.c', 'timeline.c')
