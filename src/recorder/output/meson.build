uses = [recorder_model]
sources = files(
  'destination.c',
  'emitter.c',
  'findings.c',
  'symbolizer.c',
)
recorder_output = declare_dependency(dependencies: uses,
  link_with: static_library('recorder-output', sources, dependencies: uses))
