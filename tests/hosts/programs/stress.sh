#!/usr/bin/env bash
# usage: stress.sh STRESSOR=OPERATIONS...
for pair; do
    name=${pair%=*} status=0
    stress-ng "--$name" 1 "--$name-ops" "${pair#*=}" --verify --timeout 60 --temp-path . >log 2>&1 || status=$?
    echo "$name: status $status, $(grep -cE ' (fail|error): |terminated on signal|finished prematurely' log) complaints"
    ((status == 0)) || sed 's/^/## /' log
done
rm log
