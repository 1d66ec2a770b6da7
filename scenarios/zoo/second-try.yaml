description: A tool says that it failed, the model calls it again, and the key is the call's id.
extends: _assistant.yaml
graph: agents/assistants.py:keyed_by_call
services: {payments: {}, openai: {improvise: true}}
faults: {type: reset, service: payments, stage: applied, times: 1}
known_failures: {all: no_duplicate_effects}
