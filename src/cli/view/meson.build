cli_sources += files('diff.c', 'export.c', 'input.c', 'output.c', 'report.c', 'summary.c')
cli_uses = []
