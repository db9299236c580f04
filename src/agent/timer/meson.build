agent_parts += {'timer': signal_restorer_sources + files(
  'handler.c',
  'hooks.c',
  'stacks.c',
  'table.c',
  'threads.c',
  'waits.c',
)}
# A stack protector reads thread-local storage, and the handler must not.
part_c_args += {'timer': ['-fno-stack-protector']}
