# The headers that need libc alone, which the agent compiles for each architecture.
arch_inline = declare_dependency(include_directories: src_include)

# Each processor's folder sets `sources`, `system_call_sources`, `signal_restorer_sources`,
# `probe_entry_sources` and `platforms`. A platform has its compiler's flags, and the loader's other
# names for it.
subdir(host_machine.cpu_family() == 'x86_64' ? 'x86' : host_machine.cpu_family())

# A probe runs between a function and its caller, which may hold values in any vector register.
arch_agent_args = ['-mgeneral-regs-only']

uses += [arch_inline, glib]
sources += files('arch.c', 'call_names.c', 'probe_code.c')
arch = declare_dependency(dependencies: uses,
  link_with: static_library('arch', sources, dependencies: uses))
