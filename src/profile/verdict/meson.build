profile_sources += files('glob_index.c', 'kinds.c', 'matching.c', 'queries.c', 'selected.c',
  'suppressions.c', 'unfinished.c', 'verdict.c', 'windows_wording.c')
