"""A research assistant that keeps answering when its sources fail.

It is written twice: `graph.builder` with the Graph API and threads, and `functional.assistant`
with the Functional API and asyncio. Both take `{"question": ...}`, with `Settings` as context.
"""
