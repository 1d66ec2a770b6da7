# What the research scenarios share. A file that starts with _ is not run from a folder.
graph: agents/research/graph.py:builder
services: [wikipedia, arxiv, news, openai, mail]
clock: fast
observe: {answer: answer, errors: errors, breakers: breakers}
