#!/bin/sh
# Moves descriptors about, traps signals and waits for jobs, for long enough to be profiled meanwhile.
trap 'caught=$((caught + 1))' USR1
caught=0 round=0
while [ $round -lt 3000 ]; do
    exec 3>>three 4>>four 5>&1 9<&0
    echo "three $round" >&3
    { echo "four $round" >&4; } 6>&- 7>&-
    exec 3>&- 4>&- 5>&- 9<&-
    [ $((round % 500)) = 0 ] && kill -USR1 $$
    round=$((round + 1))
done
echo "caught $caught"

(exit 3) &
wait $!
echo "a job ended with $?"
sleep 0.2 | cat
echo "a pipeline ended with $?"
yes | head -n 1
wait
echo "$(wc -l <three) lines"
