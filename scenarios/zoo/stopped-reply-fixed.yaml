description: It shows only whole replies.
extends: stopped-reply.yaml
graph: agents/chats.py:shows_whole_replies
expect: {stream_matches_state: false}
known_failures: {}
