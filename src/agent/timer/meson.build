agent_parts += {'timer': files(
  'handler.c',
  'hooks.c',
  'stacks.c',
  'table.c',
  'threads.c',
  'waits.c',
)}
# A stack protector reads thread-local storage, and the handler must not.
part_c_args += {'timer': ['-fno-stack-protector']}
