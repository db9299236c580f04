recorder_sources += files('control.c', 'pools.c', 'regions.c', 'signposts.c')
