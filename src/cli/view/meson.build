cli_sources += files('export.c', 'input.c', 'output.c', 'report.c', 'summary.c')
cli_uses = []
