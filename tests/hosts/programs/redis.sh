#!/usr/bin/env bash
# A server with jemalloc and helper threads. It runs a script, forks to save, reloads what it saved, and ends on SIGTERM.
set -eu
ask() { redis-cli -s socket "$@"; }

redis-server --port 0 --unixsocket socket --save '' --enable-debug-command local --logfile log &
until ask ping >/dev/null 2>&1; do sleep 0.05; done
ask eval "for i = 1, 50000 do redis.call('set', i, i * i) end" 0
ask bgsave
until [[ $(ask info persistence) == *rdb_bgsave_in_progress:0* ]]; do sleep 0.05; done
ask debug reload nosave
ask debug digest
kill $!
wait $!
rm log dump.rdb
