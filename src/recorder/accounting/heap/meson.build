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
