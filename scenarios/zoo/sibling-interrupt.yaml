description: One tool interrupts in a ToolNode, and the tool beside it runs again.
extends: _assistant.yaml
graph: agents/assistants.py:one_tool_node
services:
  payments:
  openai:
    script:
      - tool_calls:
          - {name: pay, args: {amount: 4200}}
          - {name: ask_manager, args: {question: "Ship it?"}}
      - say: Paid and shipped.
answers: {tools: Ship it.}
expect: {custom: figures.py:two_charges}
known_failures: {all: no_duplicate_effects}
