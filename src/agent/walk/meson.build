agent_parts += {'walk': files(
  'bounds.c',
  'nesting.c',
  'rules.c',
  'walker.c',
)}
