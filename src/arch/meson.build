# The headers that need libc alone, which the agent compiles for each architecture.
arch_inline = declare_dependency(include_directories: src_include)

uses = [arch_inline, glib, dependency('capstone', version: '>= 4')]
sources = files(
  'arch.c',
  'x86/decode.c',
  'x86/tables.c',
)
arch = declare_dependency(dependencies: uses,
  link_with: static_library('arch', sources, dependencies: uses))
