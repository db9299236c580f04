report_sources += files('baseline.c', 'baseline_file.c', 'baseline_text.c', 'entries.c',
  'hang.c', 'identity.c', 'json.c', 'junit.c', 'known_causes.c', 'place.c', 'sarif.c',
  'stack_text.c', 'text.c', 'unowned.c', 'wording.c')
