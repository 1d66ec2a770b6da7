"""Builds a graph that runs its nodes one after another."""

from langgraph.graph import START, StateGraph


def chain(state, nodes, **options):
    """`nodes` maps names to functions. Every node gets `options`, such as a retry policy."""
    builder = StateGraph(state)
    previous = START
    for name, node in nodes.items():
        builder.add_node(name, node, **options)
        builder.add_edge(previous, name)
        previous = name
    return builder
