agent_parts += {'transport': files(
  'channel.c',
  'link.c',
  'socket.c',
)}
