agent_parts += {'os': system_call_sources + files(
  'glibc.c',
  'mappings.c',
  'seccomp.c',
  'system.c',
)}
