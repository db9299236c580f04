agent_parts += {'windows': files(
  'crashes.c',
  'heap.c',
  'images.c',
  'memory.c',
  'unix_calls.c',
)}
