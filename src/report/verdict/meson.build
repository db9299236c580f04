report_sources += files('entries.c', 'json.c', 'junit.c', 'place.c', 'text.c', 'wording.c')
