uses = [recorder_output, libm]
sources = files(
  'accounting.c',
  'backing.c',
  'blocks.c',
  'inheritance.c',
  'mappings.c',
  'pools.c',
  'sites.c',
)
recorder_heap = declare_dependency(dependencies: uses,
  link_with: static_library('recorder-heap', sources, dependencies: uses))
