uses = [recorder_output]
sources = files(
  'accounting.c',
)
