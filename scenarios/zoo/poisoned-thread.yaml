description: A tool raises, its call is left with no result, and every later turn gets a 400.
extends: _assistant.yaml
graph: agents/assistants.py:plain
inputs:
  - {messages: [{role: user, content: "What is chaos engineering?"}]}
  - {messages: [{role: user, content: "Hello?"}]}
  - {messages: [{role: user, content: "Are you there?"}]}
on_error: continue
services:
  wikipedia:
  openai:
    script:
      - tool_calls: [{name: look_up, args: {query: chaos engineering}}]
      - say: Breaking things on purpose.
faults: [{type: status, service: wikipedia, code: 503}]
expect: {valid_conversation: true, custom: figures.py:later_turns_are_refused}
known_failures: {all: [valid_conversation, completes]}
