agent_parts += {'windows': files(
  'heap.c',
  'images.c',
  'memory.c',
)}
