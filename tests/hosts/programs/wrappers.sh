#!/usr/bin/env bash
# Tools that change something about their process and then run a command, which reports what it has inherited.
cat >report <<'END'
#!/bin/sh
round=0
while [ $round -lt 30000 ]; do round=$((round + 1)); done
echo "$1: user $(id -u), nice $(nice), descriptors $(cd /proc/$$/fd && echo *)"
exec env -u LD_PRELOAD grep -E '^(Sig(Blk|Ign|Pnd)|Cap(Eff|Bnd)|NoNewPrivs|Umask)' /proc/self/status
END
chmod 755 report

try() {
    "$@" ./report "$*" 2>&1
    echo "ended with $?"
}

try env --block-signal
try env --ignore-signal
try nohup
try setsid --wait
try timeout 60
try flock report
try nice -n 3
try taskset 1
try prlimit --stack=131072
try prlimit --nofile=12
try prlimit --sigpending=0
try prlimit --memlock=0
try prlimit --data=8000000
try setpriv --no-new-privs --bounding-set=-all
try unshare --user --map-root-user
try unshare --user --map-root-user --mount --pid --fork --mount-proc
try strace -f -o /dev/null
