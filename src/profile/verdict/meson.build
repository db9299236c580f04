profile_sources += files('matching.c', 'suppressions.c', 'verdict.c')
