report_sources += files('entries.c', 'json.c', 'junit.c', 'text.c', 'wording.c')
