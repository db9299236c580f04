agent_parts += {'core': files(
  'slots.c',
  'thread.c',
)}
