report_sources += files('costs.c', 'page.c', 'timeline.c')
