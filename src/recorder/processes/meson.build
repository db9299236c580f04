uses = [recorder_modules, recorder_output]
sources = files(
  'process_table.c',
)
