profile_sources += files('kinds.c', 'matching.c', 'suppressions.c', 'verdict.c')
