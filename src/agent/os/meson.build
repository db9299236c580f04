agent_parts += {'os': system_call_sources + files(
  'mappings.c',
  'seccomp.c',
  'system.c',
)}
