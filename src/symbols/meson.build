symbols_uses = [arch, glib, wire, dependency('libdw'), dependency('libelf'), dependency('zlib'),
  dependency('libdeflate'), dependency('libzstd'),
  cc.find_library('iberty', has_headers: 'libiberty/demangle.h')]
symbols = declare_dependency(
  link_with: static_library('symbols',
    'contents.c', 'debug_file.c', 'debug_info.c', 'descriptions.c', 'die_index.c', 'elf_file.c',
    'facts.c', 'frame_index.c', 'image.c', 'imports.c', 'names.c', 'plt.c', 'ranges.c',
    'regular_file.c', 'relocate.c', 'rules.c', 'symbol_index.c', 'symbol_table.c',
    dependencies: symbols_uses),
  dependencies: symbols_uses)
