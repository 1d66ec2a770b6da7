extends: _zoo.yaml
input: {query: chaos engineering}
services: [wikipedia]
