cli_sources += files('control.c', 'gperftools.c', 'profilers.c', 'serve.c', 'steering.c')
