recording_uses = [glib, dependency('libzstd'), dependency('zlib')]
recording = declare_dependency(
  link_with: static_library('recording', 'blind_spot.c', 'reader.c', 'schema.c', 'writer.c',
    include_directories: src_include, dependencies: recording_uses),
  include_directories: src_include,
  dependencies: recording_uses)
