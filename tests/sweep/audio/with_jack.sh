#!/bin/bash
# with_jack.sh PATTERN COMMAND...: starts a JACK server and a display, and runs the command, which
# writes its client's pid to client.pid. That is killed once ./jack_tester is done with the ports
# that match. To be run in new mount and network namespaces.
set -eu
mount --bind "$(mktemp -d -p .)" /dev/shm
export DISPLAY=:0 JACK_NO_START_SERVER=1 JACK_NO_AUDIO_RESERVATION=1

# It leaves our session, so it must die with us.
setpriv --pdeathsig KILL jackd --no-realtime --sync -d dummy -r 48000 -p 256 >&2 &
servers=($!)
trap 'kill -KILL "${servers[@]}"' EXIT
exec 3< <(exec Xvfb :0 -displayfd 1 -nolock -nolisten tcp -nolisten unix)
servers+=($!)
read -r -u 3 _
jack_wait --wait >&2

# Clients that join at the same moment can hang.
exec 4< <(exec ./jack_tester "$1")
read -r -u 4 _
"${@:2}" >&2 &
cat <&4
kill -KILL "$(<client.pid)"
wait $! || true
