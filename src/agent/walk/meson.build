agent_parts += {'walk': files(
  'bounds.c',
  'rules.c',
  'walker.c',
)}
