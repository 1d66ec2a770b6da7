description: The user stops a reply halfway, and the words that they read are not in the thread.
extends: _zoo.yaml
graph: agents/chats.py:shows_each_try
inputs:
  - {messages: [{role: user, content: Where is my order?}]}
  - {messages: [{role: user, content: Never mind.}]}
stream: messages
services:
  openai: {script: [{when: Never mind, say: All right.}, {say: Your order has left our warehouse today.}]}
faults: {type: cancel, at: "openai:streaming"}
expect: {stream_matches_state: true}
known_failures: {all: stream_matches_state}
