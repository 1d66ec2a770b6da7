extends: _zoo.yaml
input: {messages: [{role: user, content: Please see to order A-17.}]}
