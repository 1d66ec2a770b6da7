# graphchaos with its savers. To add your agent's libraries, set BASE to an image that has them.
ARG BASE=python:3.11.13-slim-bookworm
FROM ${BASE}

COPY . /opt/graphchaos
RUN python -m pip install --no-cache-dir "/opt/graphchaos[postgres,redis,valkey]"

WORKDIR /work
ENTRYPOINT ["python", "-I", "/opt/graphchaos/docker/entrypoint.py"]
CMD ["--help"]
