uses = [recorder_output, libm]
sources = files(
  'accounting.c',
  'blocks.c',
  'sites.c',
)
recorder_heap = declare_dependency(dependencies: uses,
  link_with: static_library('recorder-heap', sources, dependencies: uses))
