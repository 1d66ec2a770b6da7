"""The half of the sandbox that runs in the agent's processes: the seal, and confinement.

These modules import only the standard library, since `boot/sitecustomize.py` loads them into
interpreters that we do not start ourselves.
"""
