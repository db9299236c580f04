agent_parts += {'probes': probe_entry_sources + files(
  'callers.c',
  'dispatch.c',
  'install.c',
  'open_calls.c',
  'thunks.c',
  'windows.c',
)}
part_c_args += {'probes': arch_agent_args}
