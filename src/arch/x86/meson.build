uses = [dependency('capstone', version: '>= 4')]
sources = files(
  'branches.c',
  'code_pointers.c',
  'decode.c',
  'dispatcher.c',
  'frame_pointer.c',
  'frame_use.c',
  'i386_call_names.c',
  'pdata.c',
  'probe_check.c',
  'probe_stub.c',
  'prologue.c',
  'registers.c',
  'remote_call.c',
  'sections.c',
  'state_changes.c',
  'stopped_call.c',
  'tables.c',
  'tail_calls.c',
)
system_call_sources = files('system_call.S')
signal_restorer_sources = files('signal_restorer.S')
probe_entry_sources = files('probe_entry.S', 'probe_windows.S')

platforms = {'x86_64': {'bits': '64', 'flags': ['-m64'], 'aliases': ['haswell', 'xeon_phi']}}
if get_option('agent32').require(
    cc.links('#include <errno.h>\nint main(void) { return errno; }', args: '-m32', name: '-m32'),
    error_message: 'the compiler cannot link with -m32; on Debian, install gcc-multilib').allowed()
  platforms += {'i686': {'bits': '32', 'flags': ['-m32'], 'aliases': ['i586']}}
else
  message('Leaving out the 32-bit libraries: 32-bit hosts will get CPU profiles, but no heap',
    'data and no verdicts. They need a compiler that links with -m32 (Debian: gcc-multilib).')
endif
