#!/bin/sh
# Makes sure of the namespace `default` and its search attributes. The server listens a while before it answers.
set -eu

for _ in $(seq 60); do
  if temporal operator namespace describe --namespace default; then
    temporal operator search-attribute create --namespace default \
      --name SurefootFlow --type Keyword --name SurefootStep --type Keyword && exit 0
  fi
  temporal operator namespace create --namespace default --retention 72h || sleep 2
done
exit 1
