agent_parts += {'probes': probe_entry_sources + files(
  'dispatch.c',
  'install.c',
)}
