agent_parts += {'hooks': files(
  'exec.c',
  'fork.c',
  'heap.c',
  'hooks.c',
  'loaded.c',
  'loader.c',
  'malloc.c',
  'mlock.c',
  'modules.c',
  'operators.c',
  'rebind.c',
  'sandbox.c',
)}
