uses = [recorder_modules]
sources = files(
  'unwinder.c',
)
