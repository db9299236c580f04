uses = [recorder_os, arch, dependency('libelf')]
sources = files(
  'core.c',
  'notes.c',
  'segments.c',
)
