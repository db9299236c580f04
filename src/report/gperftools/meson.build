report_sources += files('legacy.c')
