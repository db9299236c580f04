cli_sources += files('binaries.c', 'doctor.c', 'sampling.c')
