report_sources += files('entries.c', 'json.c', 'junit.c', 'known_causes.c', 'place.c',
  'sarif.c', 'stack_text.c', 'text.c', 'wording.c')
