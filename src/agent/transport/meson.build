agent_parts += {'transport': files(
  'channel.c',
  'channel_open.c',
  'link.c',
  'socket.c',
)}
