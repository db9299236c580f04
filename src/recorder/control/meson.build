recorder_sources += files(
  'api.c', 'checks.c', 'control.c', 'pools.c', 'regions.c', 'reply.c', 'signposts.c')
