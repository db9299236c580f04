recorder_sources += files('checks.c', 'control.c', 'pools.c', 'regions.c', 'reply.c', 'signposts.c')
