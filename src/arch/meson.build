# The headers that need libc alone, which the agent compiles for each architecture.
arch_inline = declare_dependency(include_directories: src_include)
# A probe runs between a function and its caller, which may hold values in any vector register.
arch_agent_args = ['-mgeneral-regs-only']
system_call_sources = files('x86/system_call.S')
probe_entry_sources = files('x86/probe_entry.S')

uses = [arch_inline, glib, dependency('capstone', version: '>= 4')]
sources = files(
  'arch.c',
  'x86/code_pointers.c',
  'x86/decode.c',
  'x86/probe_check.c',
  'x86/probe_stub.c',
  'x86/tables.c',
  'x86/tail_calls.c',
)
arch = declare_dependency(dependencies: uses,
  link_with: static_library('arch', sources, dependencies: uses))
