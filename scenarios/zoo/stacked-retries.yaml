description: Three attempts of the node, times three of the SDK, make nine requests.
extends: _assistant.yaml
graph: agents/assistants.py:retries_in_two_layers
services: [openai]
faults: [{type: status, service: openai, code: 503}]
expect:
  completes: false  # The model never comes back.
  max_requests: {openai: 3}
  custom: figures.py:nine_requests
known_failures: {all: max_requests}
