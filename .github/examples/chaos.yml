# Copy this to .github/workflows/ in your agent's repository, and set GRAPHCHAOS.
# It expects a scenario in chaos/agent.yaml and its baseline in chaos/baseline.json.
name: Chaos

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

env:
  GRAPHCHAOS: git+https://git.example/YOUR-COPY/graphchaos.git

jobs:
  shard:
    runs-on: ubuntu-latest
    timeout-minutes: 20
    strategy:
      fail-fast: false
      matrix:
        shard: [1, 2, 3]
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.12"
      - run: pip install . "$GRAPHCHAOS"
      - run: >-
          chaos explore chaos/agent.yaml --baseline chaos/baseline.json
          --shard ${{ matrix.shard }}/${{ strategy.job-total }} --out shard
      - uses: actions/upload-artifact@v4
        if: ${{ !cancelled() }}
        with:
          name: shard-${{ matrix.shard }}
          path: shard

  # Make this the required check. It also runs when a shard has failed, and notices a missing one.
  gate:
    needs: shard
    if: ${{ !cancelled() }}
    runs-on: ubuntu-latest
    timeout-minutes: 10
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.12"
      - run: pip install "$GRAPHCHAOS"
      - uses: actions/download-artifact@v4
        with:
          pattern: shard-*
          path: shards
      - run: chaos report shards/* --baseline chaos/baseline.json --out chaos-run
      - uses: actions/upload-artifact@v4
        if: ${{ !cancelled() }}
        with:
          name: chaos-run
          path: chaos-run
