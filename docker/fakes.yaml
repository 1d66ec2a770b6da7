description: What docker-compose.chaos.yml keeps up. The order gives the ports in toxiproxy.json.
services: [wikipedia, arxiv, news, payments, mail, openai, anthropic]
