recorder_sources += files('autopsy.c', 'core.c', 'faults.c', 'notes.c', 'regions.c')
