agent_parts += {'calls': files(
  'counters.c',
  'realtime.c',
  'steps.c',
  'timing.c',
)}
part_c_args += {'calls': arch_agent_args}
