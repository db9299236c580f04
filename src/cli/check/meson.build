cli_sources += files('check.c', 'cycle.c', 'host.c', 'run.c')
