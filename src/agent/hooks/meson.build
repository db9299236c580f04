agent_parts += {'hooks': files(
  'heap.c',
  'hooks.c',
  'loaded.c',
  'loader.c',
  'malloc.c',
  'modules.c',
  'operators.c',
  'rebind.c',
)}
