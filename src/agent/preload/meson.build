agent_parts += {'preload': files(
  'node_switch.c',
  'start.c',
)}
