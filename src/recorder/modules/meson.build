uses = [recorder_jit]
sources = files(
  'address_space.c',
  'allocator_settings.c',
  'allocators.c',
  'catalog.c',
  'classifier.c',
  'dispatchers.c',
  'files.c',
  'known_allocators.c',
  'image_cache.c',
  'inlined_allocators.c',
  'probe_map.c',
)
