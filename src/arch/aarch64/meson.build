uses = []
sources = files(
  'branches.c',
  'frame_use.c',
  'probe.c',
  'prologue.c',
  'references.c',
  'registers.c',
  'remote_call.c',
  'sections.c',
  'state_changes.c',
  'stopped_call.c',
  'tables.c',
  'windows.c',
)
system_call_sources = files('system_call.S')
signal_restorer_sources = []
probe_entry_sources = files('probe_entry.S')

# The walker follows the agent's own frame records to find where a hook's frame ends.
platforms = {'aarch64': {'bits': '64', 'flags': ['-fno-omit-frame-pointer'], 'aliases': []}}
