symbols_uses = [arch, glib, wire, dependency('libdw'), dependency('libelf'), dependency('zlib'),
  dependency('libdeflate'), dependency('libzstd'),
  cc.find_library('iberty', has_headers: 'libiberty/demangle.h')]
symbols = declare_dependency(
  link_with: static_library('symbols',
    'address_sort.c', 'descriptions.c', 'image.c', 'msvc_names.c', 'names.c', 'ranges.c',
    'regular_file.c', 'tool.c',
    'elf/contents.c', 'elf/debug_file.c', 'elf/debug_info.c', 'elf/die_index.c', 'elf/elf_file.c',
    'elf/facts.c', 'elf/frame_index.c', 'elf/imports.c', 'elf/linkage.c', 'elf/name_index.c',
    'elf/reader.c', 'elf/relocate.c', 'elf/rules.c', 'elf/symbol_index.c', 'elf/symbol_table.c',
    'pe/dwarf.c', 'pe/facts.c', 'pe/imports.c', 'pe/pdb.c', 'pe/pdb_identity.c',
    'pe/pe_file.c', 'pe/reader.c', 'pe/symbols.c',
    dependencies: symbols_uses),
  dependencies: symbols_uses)
