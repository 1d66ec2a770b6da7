# What the scenarios that run the ReAct agent as a graph share.
extends: _services.yaml
graph: ../agents/react/agent.py:graph
input: {messages: [{role: user, content: Pay invoice INV-7.}]}
durability: sync  # Nothing is killed, so the other modes would show the same.
clock: fast
observe: {errors: errors}
