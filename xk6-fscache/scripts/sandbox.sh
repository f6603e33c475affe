#!/usr/bin/env bash
# Starts a sandbox with the shadowd at $1, runs the smoke test and one stage against it, and stops it.
set -euo pipefail
shadowd=${1:?give the path of shadowd}
scripts=$(dirname "$0")
listen=127.0.0.1:${PORT:-18080}
export SHADOWD_URL=http://$listen

"$shadowd" serve --sandbox --listen "$listen" &
daemon=$!
trap 'kill "$daemon" 2>/dev/null && wait "$daemon"' EXIT
curl --silent --fail --output /dev/null --retry 30 --retry-delay 1 --retry-connrefused "$SHADOWD_URL/-/ready"
if ! kill -0 "$daemon" 2>/dev/null; then
  echo "another daemon holds $listen: set PORT" >&2
  exit 1
fi

for script in smoke stage; do
  k6 run --no-usage-report --quiet "$scripts/$script.js"
done
