cli_sources += files('builds.c', 'diff.c', 'export.c', 'input.c', 'live.c', 'output.c',
  'report.c', 'screen.c', 'summary.c', 'top.c')
cli_uses = [dependency('ncursesw')]
