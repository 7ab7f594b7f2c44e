#!/bin/sh
# Fills corpus/ with starting inputs, taken from the frozen store, the golden scripts and the example.
set -eu
cd "$(dirname "$0")"
mkdir -p corpus/log corpus/message corpus/request
for segment in ../migrations/format-1/store/log/*; do tail -c +45 "$segment"; done >corpus/log/frozen
for script in ../tests/golden/*.txt; do
    sed -n 's/^> //p' "$script" >"corpus/request/$(basename "$script")"
done
sed -n 's/.*"message":\({.*}\)}$/\1/p' ../examples/conversation.jsonl | head -n 40 |
    split -l 4 - corpus/message/pi-
split -l 3 dialects.jsonl corpus/message/dialect-
