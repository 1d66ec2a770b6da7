description: Nothing limits the agent's iterations, so it goes on for as long as the model loops.
extends: _assistant.yaml
graph: agents/assistants.py:plain
services:
  wikipedia:
  openai:
    script:
      - tool_calls: [{name: look_up, args: {query: chaos engineering}}]
      - say: Breaking things on purpose.
faults: [{type: corrupt, service: openai, how: tool_loop, times: 30}]
expect: {max_requests: {openai: 10}, max_tokens: 10000}
known_failures: {all: [max_requests, max_tokens]}
