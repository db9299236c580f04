cli_sources = files('cli.c', 'main.c')

# Commands that read recordings.
subdir('view')

plugprof = executable('plugprof', cli_sources,
  dependencies: [glib, recorder, recording, profile, report, cli_uses],
  include_directories: src_include,
  install: true)
