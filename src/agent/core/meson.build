agent_parts += {'core': files(
  'thread.c',
)}
