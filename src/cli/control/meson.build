cli_sources += files('control.c', 'gperftools.c', 'serve.c', 'steering.c')
