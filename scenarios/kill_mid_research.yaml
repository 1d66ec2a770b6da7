description: The process dies after the searches, before the answer is written.
extends: _research.yaml
input: {question: solid-state batteries}
faults:
  - {type: kill, at: "node:write:start"}
expect:
  same_state: [answer]
  no_rework: true
  effects: {mail: 1}
known_failures:
  exit: [no_rework]  # Nothing was saved, so every source is asked again.
