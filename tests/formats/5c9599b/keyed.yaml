extends: unkeyed.yaml
graph: shop.py:keyed
