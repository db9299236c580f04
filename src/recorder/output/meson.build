uses = [recorder_model]
sources = files(
  'destination.c',
  'emitter.c',
  'findings.c',
  'symbolizer.c',
)
