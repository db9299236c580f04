cli_sources += files('control.c', 'serve.c')
